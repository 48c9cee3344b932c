-- The calls that a spec makes into its own sources while it loads, kept so that they can be made on another build.
--
-- A replay gives each call the same tensors, since a library may have kept their addresses. Whatever Lua had written
-- to one since the call before is put back first. Pointers and functions that the original gave out become that one's.

local check = require "opsh.core.check"
local core = require "opsh.core.journal"
local guard = require "opsh.core.guard"
local pointer_of = require("opsh.core.native").pointer_of
local tensors = require "opsh.core.tensor"

local journal = {}

local MOST_CALLS, MOST_ELEMENTS, MOST_DEPTH = 1 << 17, 1 << 26, 32

---The libraries whose calls are kept, by handle.
---@type table<userdata, boolean>
journal.libraries = {}

---@class opsh.JournalEntry
---@field bound function
---@field arguments table as they were before the call
---@field contents table<opsh.Tensor, opsh.Tensor|false> of each tensor among them, unless as the last call left it
---@field outcome? table the arguments afterwards, and the results

---@type opsh.JournalEntry[]
local entries = {}
---@type table<opsh.Tensor, integer> a digest of each tensor as the last call left it
local digests = {}
---@type { entry: opsh.JournalEntry, arguments: table }?
local pending
local elements, has_overflowed = 0, false

---@param value any
---@param convert fun(leaf: any): any
---@param depth? integer
---@return any copy of nested tables
local function map(value, convert, depth)
  if type(value) ~= "table" then
    return convert(value)
  end
  local copy = {}
  for key, item in next, (depth or 0) < MOST_DEPTH and value or {} do
    copy[key] = map(item, convert, (depth or 0) + 1)
  end
  return copy
end

---@param handle? userdata
---@param bound function
---@param ... any
local function before(handle, bound, ...)
  pending = nil
  if not journal.libraries[handle] or has_overflowed or guard.is_open() then
    return
  end
  local arguments, contents = table.pack(...), {}
  local function keep(value)
    if tensors.is_tensor(value) and contents[value] == nil then
      elements = elements + value:numel()
      has_overflowed = has_overflowed or elements > MOST_ELEMENTS
      contents[value] = not has_overflowed and digests[value] ~= check.digest(value) and value:copy()
    end
    return value
  end
  pending = { entry = { bound = bound, arguments = map(arguments, keep), contents = contents }, arguments = arguments }
  has_overflowed = has_overflowed or #entries == MOST_CALLS
end

---@param ... any
local function after(...)
  if pending and not has_overflowed then
    local entry = pending.entry
    entry.outcome = map({ pending.arguments, { ... } }, function(value)
      return value
    end)
    for tensor in pairs(entry.contents) do
      digests[tensor] = check.digest(tensor)
    end
    table.insert(entries, entry)
  end
end

---@param is_on boolean whether a spec is loading
function journal.record(is_on)
  core.listen(is_on and before or nil, after)
end

---@return string? reason why the calls cannot be replayed
function journal.refusal()
  return has_overflowed and "the spec passes too much to C while it loads to do so again" or nil
end

---@param old any
---@param new any
---@param counterparts table
local function pair_pointers(old, new, counterparts)
  if type(old) == "table" and type(new) == "table" then
    for key, item in pairs(old) do
      pair_pointers(item, new[key], counterparts)
    end
  elseif type(old) == "userdata" and type(new) == "userdata" and not getmetatable(old) then
    counterparts[old] = new
  elseif pointer_of(old) then
    counterparts[old], counterparts[pointer_of(old)] = new, pointer_of(new)
  end
end

---Call this once the libraries have been redirected to their other builds.
function journal.replay()
  local latest, counterparts = {}, {}
  for tensor, digest in pairs(digests) do
    latest[tensor] = digest ~= check.digest(tensor) and tensor:copy() or nil
  end
  for _, entry in ipairs(entries) do
    for tensor, content in pairs(entry.contents) do
      if content and check.digest(content) ~= check.digest(tensor) then
        tensor:assign(content)
      end
    end
    local arguments = map(entry.arguments, function(value)
      return counterparts[value] or value
    end)
    local bound = counterparts[entry.bound] or entry.bound
    pair_pointers(entry.outcome, { arguments, { bound(table.unpack(arguments, 1, arguments.n)) } }, counterparts)
  end
  for tensor, content in pairs(latest) do
    tensor:assign(content)
  end
  core.substitute(counterparts)
end

return journal
