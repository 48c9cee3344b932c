-- `sweep { against = "other" }`: holds a kernel, and its gradient, to another kernel instead of the reference.

local adapt = require "opsh.contract.adapt"
local bare = require "opsh.search.bare"
local forward = require "opsh.check.forward"
local guarded = require "opsh.contract.guarded"
local registry = require "opsh.op.registry"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local against = {}

local EXACT = { rtol = 0, atol = 0 }

---@param kernel opsh.Kernel
---@param other opsh.Kernel
---@param plan opsh.Planner
---@param settings table
---@return opsh.Verdict? nil if either declines the call
---@return opsh.Values? outputs the other's
local function compare(kernel, other, plan, settings)
  local call, their_call = plan(kernel), plan(other)
  if not (call and their_call) then
    return nil
  end
  local theirs, expectations = guarded.once(other, their_call), {}
  if not theirs.outputs then
    local refusal = { raised = theirs.raised } ---@type any
    return theirs.failure or forward.against_reference(kernel, call, refusal, settings)
  end
  for name in pairs(call.outputs) do
    local origin = ("kernel '%s'"):format(other.name)
    if not theirs.outputs[name] then
      return verdicts.failed("declined", "%s does not write %s, so nothing checks that output", origin, name)
    end
    local tolerance = require("opsh.tolerance").of_output(settings.tolerance, name) or EXACT
    expectations[name] = { value = theirs.outputs[name], tolerance = tolerance, origin = origin }
  end
  return forward.expect(kernel, call, expectations, settings.is_brief), theirs.outputs
end

---@param call opsh.Call
---@return opsh.Planner
local function forward_planner(call)
  return function(kernel)
    return (adapt.plan_from_zero(kernel, call.op, adapt.as_written(call), call.attrs))
  end
end

---Has the results of a check against the reference.
---@param kernel opsh.Kernel
---@param other opsh.Kernel
---@param call opsh.Call
---@param settings table
---@return opsh.Verdict? nil if the other kernel declines the call
---@return string kind
---@return string? more
function against.check(kernel, other, call, settings)
  local verdict, outputs = compare(kernel, other, forward_planner(call), settings)
  local op = registry.gradient(call.op)
  local ours, theirs = op and registry.kernel(op, kernel.name), op and registry.kernel(op, other.name)
  local has_gradient = settings.has_gradient and ours and theirs and values.DTYPES[call.dtype or "bool"].kind == "float"
  if not (verdict and outputs and has_gradient) or verdict.status ~= "passed" and not settings.skips_forward then
    return verdict, "forward"
  end
  local backward = compare(assert(ours), assert(theirs), bare.gradient_planner(call, outputs, settings.seed), settings)
  if not backward then
    return verdict, "gradient", "skipped"
  end
  return backward.status == "failed" and backward or verdicts.absorb(verdict, backward), "gradient", backward.status
end

return against
