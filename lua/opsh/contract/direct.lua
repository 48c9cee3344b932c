-- A call through `ops` on a kernel that is not built in.

local adapt = require "opsh.contract.adapt"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local guarded = require "opsh.contract.guarded"
local kernels = require "opsh.op.kernel"
local native = require "opsh.core.native"
local process = require "opsh.core.process"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local direct = {}

---Runs `work` where a crash cannot reach the user's session: in a process of its own once there is C code about,
---unless this is a worker already.
---@param work fun(): table
---@return table result `{ failure = ... }` after an accident
function direct.contain(work)
  if process.is_worker() or native.entries() == 0 then
    return work()
  end
  local result, ending, printed = workers.isolate(work)
  io.stdout:write(printed or "")
  if ending then
    return { failure = verdicts.failed("accident", require("opsh.sandbox.ending").lines(ending, workers.time_limit)) }
  end
  return result
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Attempt
local function attempt(kernel, call)
  local result = guarded.once(kernel, call)
  for name, output in pairs(result.outputs or {}) do
    local got, planned = values.describe(output), values.describe(call.outputs[name])
    if got ~= planned then
      local summary = "kernel '%s' gave %s as %s, not %s"
      return { failure = verdicts.failed("shape", summary, kernel.name, name, got, planned) }
    end
  end
  return result
end

---@param op opsh.Operator
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param kernel_name? string
---@return opsh.Values
function direct.call(op, inputs, attrs, kernel_name)
  local kernel = kernel_name and kernels.find(op, kernel_name) or kernels.default(op)
  local call, why = adapt.plan_from_zero(kernel, op, inputs, attrs)
  why = why or call and call.replaced
  if why then
    errors.raise("Unimplemented", op.name, ("kernel '%s' does not take this call: %s"):format(kernel.name, why))
  end
  local result = direct.contain(function()
    return attempt(kernel, assert(call))
  end)
  if result.failure then
    error(table.concat(result.failure.lines, "\n"), 0)
  elseif result.raised then
    errors.raise(result.raised.kind, result.raised.op, result.raised.message)
  end
  return fields.merge(result.outputs, result.saved)
end

return direct
