-- The tightest loop that does all of a kernel's work.

local core = require "opsh.core.timing"
local fields = require "opsh.fields"
local kernels = require "opsh.op.kernel"
local tensors = require "opsh.core.tensor"
local timed = require "opsh.contract.timed"

local loops = {}

---A kernel, ready to be timed.
---@class opsh.Subject
---@field loop opsh.Loop
---@field result fun(): opsh.Values the outputs of one more call
---@field has_lua? boolean the loop runs Lua

---For each native call, a `run` may take this many Lua instructions and still count as glue.
local GLUE_INSTRUCTIONS = 100

---The C functions that glue may call. They do no work on elements, and change nothing.
---@type table<function, boolean>
local IS_GLUE = { [ipairs {}] = true, [debug.sethook] = true }
for owner, names in pairs {
  [tensors.zeros(0)] = "size shape rank numel dtype lengths offsets get stride ptr",
  [require "opsh.core.guard"] = "scratch",
  [math] = "abs ceil floor max min sqrt tointeger",
  [table] = "unpack",
  [_G] = "assert ipairs select type",
} do
  for name in names:gmatch "%S+" do
    IS_GLUE[owner[name]] = true
  end
end

---@param prepared opsh.Timed
---@param loop opsh.Loop fills the outputs
---@return opsh.Subject
local function in_place(prepared, loop)
  return {
    loop = timed.restoring(prepared, loop),
    result = function()
      timed.clear(prepared)
      loop(1)
      return prepared.outputs
    end,
  }
end

---@param prepared opsh.Timed
---@return opsh.Values t
---@return opsh.Attrs attrs
---@return table n
local function arguments(prepared)
  return fields.merge(prepared.t), kernels.arguments(prepared.kernel, prepared.call)
end

---The native calls of a user's kernel, if its `run` is only glue around them. That is counted and not timed, so
---that every run decides alike.
---@param prepared opsh.Timed
---@return opsh.Subject?
function loops.native(prepared)
  local run, instructions, other_calls, slots, attrs, n = assert(prepared.kernel.run), 0, 0, arguments(prepared)
  timed.clear(prepared)
  local function watch(event)
    local called = event ~= "count" and debug.getinfo(2, "Sf")
    instructions = instructions + 1
    other_calls = other_calls + (called and called.what == "C" and not IS_GLUE[called.func] and 1 or 0)
    if instructions > 20 * GLUE_INSTRUCTIONS then
      debug.sethook()
    end
  end
  local loop, native_calls = core.record(function()
    debug.sethook(watch, "c", 1)
    run(slots, attrs, n)
    debug.sethook()
  end)
  local is_glue = other_calls == native_calls and instructions <= GLUE_INSTRUCTIONS * native_calls
  return loop and is_glue and in_place(prepared, loop) or nil
end

---@param a any
---@param b any
---@return boolean
local function is_same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return rawequal(a, b)
  end
  for key in pairs(fields.merge(a, b)) do
    if not is_same(a[key], b[key]) then
      return false
    end
  end
  return true
end

---A loop over `run` itself, unless that changes its tables and so needs fresh ones for each call.
---@param prepared opsh.Timed
---@return opsh.Loop?
local function bare_run(prepared)
  local run, slots, attrs, n = assert(prepared.kernel.run), arguments(prepared)
  run(slots, attrs, n)
  return is_same({ slots, attrs, n }, { arguments(prepared) }) and core.lua(run, slots, attrs, n) or nil
end

---A built-in kernel's function, or else all of the kernel's Lua.
---@param prepared opsh.Timed
---@return opsh.Subject
function loops.whole(prepared)
  local kernel, call, inputs, outputs = prepared.kernel, prepared.call, prepared.inputs, prepared.outputs
  if not kernel.run and call.op.folder and call.dtype then
    return in_place(prepared, core.builtin(call.op.handle, kernel.name, inputs, call.attrs, outputs))
  end
  local function run()
    if kernel.run then
      return kernels.run_prepared(kernel, call, fields.merge(prepared.t), outputs)
    end
    return kernels.run(kernel, call, inputs, outputs)
  end
  return {
    loop = timed.restoring(prepared, kernel.run and bare_run(prepared) or core.lua(run)),
    result = function()
      timed.clear(prepared)
      return run()
    end,
    has_lua = true,
  }
end

return loops
