-- The tightest loop that does all of a kernel's work.

local core = require "opsh.core.timing"
local fields = require "opsh.fields"
local kernels = require "opsh.op.kernel"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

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
  [tensors.zeros(0)] = "size shape rank numel dtype lengths offsets get",
  [math] = "abs ceil floor max min sqrt tointeger",
  [table] = "unpack",
  [_G] = "assert ipairs select type",
} do
  for name in names:gmatch "%S+" do
    IS_GLUE[owner[name]] = true
  end
end

---@param call opsh.Call
---@param loop opsh.Loop fills the call's outputs
---@return opsh.Subject
local function in_place(call, loop)
  return {
    loop = loop,
    result = function()
      values.map_all(call.outputs, core.poison)
      loop(1)
      return call.outputs
    end,
  }
end

---@param call opsh.Call
---@return opsh.Values slots
---@return opsh.Attrs attrs
local function arguments(call)
  return fields.merge(call.inputs, call.outputs), call.op:with_defaults(call.attrs)
end

---The native calls of a user's kernel, if its `run` is only glue around them. That is counted and not timed, so
---that every run decides alike.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Subject?
function loops.native(kernel, call)
  local instructions, other_calls, slots, attrs = 0, 0, arguments(call)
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
    kernel.run(slots, attrs)
    debug.sethook()
  end)
  local is_glue = other_calls == native_calls and instructions <= GLUE_INSTRUCTIONS * native_calls
  return loop and is_glue and in_place(call, loop) or nil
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
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Loop?
local function bare_run(kernel, call)
  local slots, attrs = arguments(call)
  kernel.run(slots, attrs)
  return is_same({ slots, attrs }, { arguments(call) }) and core.lua(kernel.run, slots, attrs) or nil
end

---A built-in kernel's function, or else all of the kernel's Lua.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Subject
function loops.whole(kernel, call)
  if not kernel.run and call.op.folder and call.dtype then
    return in_place(call, core.builtin(call.op.handle, kernel.name, call.inputs, call.attrs, call.outputs))
  end
  local function run()
    return kernels.run(kernel, call, call.inputs, call.outputs)
  end
  return {
    loop = kernel.run and bare_run(kernel, call) or core.lua(run),
    result = function()
      values.map_all(call.outputs, core.poison)
      return run()
    end,
    has_lua = true,
  }
end

return loops
