-- What a worker tells the supervisor beside its verdicts. A note is sent at once and passed up by every process on
-- the way, so it outlives a crash.

local channel = require "opsh.sandbox.channel"
local process = require "opsh.core.process"
local system = require "opsh.core.system"

local notes = {}

---@alias opsh.NoteKind
---| "ran" # a user's kernel was called; the key is the kernel's
---| "read" # the spec read this environment variable
---| "needs" # a library needs a runtime that this process lacks
---| "progress"

---@class opsh.Note
---@field kind opsh.NoteKind
---@field key? string
---@field value? any

local PROGRESS_SECONDS = 0.1

---By kind and key; nil while nobody listens.
---@type table<string, table<string, boolean>>?
local seen
local progress_at = 0

---Starts to take notes, and forgets the earlier ones.
function notes.begin()
  seen, progress_at = { ran = {}, read = {}, needs = {} }, system.clock()
end

---Passes on a note, unless it is known.
---@param note opsh.Note
function notes.relay(note)
  if not seen or note.key and seen[note.kind][note.key] then
    return
  elseif note.key then
    seen[note.kind][note.key] = true
  end
  if process.is_worker() then
    channel.send { note = note }
  end
end

---@param kind opsh.NoteKind
---@param key? string
---@param value? any
function notes.add(kind, key, value)
  if seen and key and not seen[kind][key] then
    notes.relay { kind = kind, key = key, value = value }
  end
end

---@param kind opsh.NoteKind
---@param key string
---@return boolean whether this process or one below it has noted that since `begin`
function notes.has(kind, key)
  return seen ~= nil and seen[kind][key] == true
end

---How far the running part of a case has come, for a terminal. Cheap enough to call at each step.
---@param done integer
---@param total? integer
function notes.progress(done, total)
  if system.clock() - progress_at > PROGRESS_SECONDS then
    progress_at = system.clock()
    notes.relay { kind = "progress", value = { done = done, total = total } }
  end
end

return notes
