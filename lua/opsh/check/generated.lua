-- One generated case: its forward check and, where there is one, its gradient's.

local forward = require "opsh.check.forward"
local gradient = require "opsh.check.gradient"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local generated = {}

---@class opsh.GeneratedSettings
---@field seed string
---@field tolerance? opsh.StatedTolerance
---@field is_brief? boolean
---@field has_gradient? boolean
---@field is_sharp? boolean the inputs are small integers, or sparse
---@field skips_forward? boolean only the gradient is judged
---@field proven? table<string, boolean>

---One gradient may be exactly 0 throughout, but a sweep in which all are has shown nothing.
---@param verdict opsh.Verdict a pass of the gradient; gains evidence under the name of them all
---@param op opsh.Operator
local function require_some_gradient(verdict, op)
  local is_any_proven = false
  for _, is_proven in pairs(verdict.evidence) do
    is_any_proven = is_any_proven or is_proven
  end
  verdict.evidence["d" .. table.concat((registry.differentiable(op)), " and d")] = is_any_proven
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param settings opsh.GeneratedSettings
---@return opsh.Verdict verdict
---@return string kind of the case that would show a failure
---@return string? more the kind of error for "raises"; for a passed "gradient", its own status
function generated.check(kernel, call, settings)
  local oracle = oracles.consult(call, kernel)
  local is_float = values.DTYPES[call.dtype or "bool"].kind == "float"
  local is_wanted = settings.has_gradient and is_float and registry.declared_gradient_kernel(call.op, kernel)
  local verdict = verdicts.passed()
  if oracle.raised or not (settings.skips_forward and is_wanted) then
    local options = { tolerance = settings.tolerance, is_brief = settings.is_brief, is_generated = true }
    verdict = forward.against_reference(kernel, call, oracle, options)
  end
  if oracle.raised then
    return verdict, "raises", oracle.raised.kind
  elseif verdict.status ~= "passed" or not is_wanted then
    return verdict, "forward"
  end
  local backward = gradient.check(kernel, call, oracle, {
    seed = settings.seed,
    tolerance = settings.tolerance,
    is_brief = settings.is_brief,
    is_sharp = settings.is_sharp,
    proven = settings.proven,
    is_generated = true,
  })
  if backward.status == "passed" then
    require_some_gradient(backward, call.op)
  end
  return backward.status == "failed" and backward or verdicts.absorb(verdict, backward), "gradient", backward.status
end

return generated
