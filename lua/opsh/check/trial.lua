-- One generated case: its forward check and, where there is one, its gradient's.

local forward = require "opsh.check.forward"
local gradient = require "opsh.check.gradient"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local trial = {}

---From this many elements on, a direction finds what more samples would, for far less.
local BRISK_ELEMENTS = 600

---@class opsh.TrialSettings
---@field seed string
---@field tolerance? opsh.Tolerance
---@field is_brief? boolean
---@field has_gradient? boolean
---@field skips_forward? boolean only the gradient is judged
---@field proven? table<string, boolean>

---The kernel's gradient, if a sweep is to check one: it must have been declared.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Kernel?
function trial.gradient_kernel(op, kernel)
  local gradient_op = registry.gradient(op)
  return gradient_op and registry.kernel(gradient_op, kernel.name)
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param settings opsh.TrialSettings
---@return opsh.Verdict verdict
---@return string kind of the case that would show a failure
---@return string? more the kind of error for "raises"; for a passed "gradient", its own status
function trial.check(kernel, call, settings)
  local oracle = oracles.consult(call, kernel)
  local verdict = forward.against_reference(kernel, call, oracle, settings)
  if oracle.raised then
    return verdict, "raises", oracle.raised.kind
  end
  local info = values.DTYPES[call.dtype or "bool"]
  local is_wanted = settings.has_gradient and info.kind == "float" and trial.gradient_kernel(call.op, kernel)
  if settings.skips_forward and is_wanted then
    verdict = verdicts.passed()
  elseif verdict.status ~= "passed" or not is_wanted then
    return verdict, "forward"
  end
  local is_large = values.count_elements(call.inputs) > BRISK_ELEMENTS and info.size > 2
  local backward = gradient.check(kernel, call, oracle, {
    seed = settings.seed,
    effort = is_large and gradient.BRISK or gradient.QUICK,
    tolerance = settings.tolerance,
    is_brief = settings.is_brief,
    proven = settings.proven,
  })
  return backward.status == "failed" and backward or verdicts.absorb(verdict, backward), "gradient", backward.status
end

return trial
