-- The way back to this point of a task, for a nested worker that cannot be a fork.
--
-- A task is deterministic but for what its nested workers answer. So a new process reaches the same point, with its
-- own threads alive, by loading the spec and running the task again: each earlier nested worker's answer is taken
-- from the journal, and an entry without an answer says "you are this worker".

local fields = require "opsh.fields"

local journal = {}

---@class opsh.NestedCall
---@field site string which code asked for the worker
---@field answer? string encoded

---@type opsh.Order?
local order
---@type opsh.NestedCall[]
local entries = {}
local position = 0

---@param given? opsh.Order one that runs the task at hand and no other; nil where none could, as at the prompt
function journal.begin(given)
  order, entries, position = given, given and given.journal or {}, 0
end

---@return opsh.Order? order that starts the task at hand
function journal.order()
  return order
end

---@param site string
---@return opsh.NestedCall? entry nil once this process has caught up
function journal.recall(site)
  local entry = entries[position + 1]
  if entry then
    assert(entry.site == site, "the case took another course in a new process")
    position = position + 1
  end
  return entry
end

---@param entry opsh.NestedCall
function journal.record(entry)
  if order then
    position = position + 1
    entries[position] = entry
  end
end

---@param site string
---@return opsh.Order order for the nested worker that is to start now
function journal.way_to(site)
  local way = table.move(entries, 1, position, 1, {})
  way[position + 1] = { site = site }
  return fields.merge(order, { journal = way })
end

return journal
