-- The provider for an operator whose reference is in C, and whose `bound` rule states its own error bound.

local compare = require "opsh.verdict.compare"
local core = require "opsh.core.op"
local nodes = require "opsh.trace.node"
local precisions = require "opsh.oracle.precision"
local values = require "opsh.values"

---@class opsh.AnalyticProvider: opsh.Provider
local analytic = { has_gradient = true, vary = core.vary }

local BITS = { rule = "bits" }

---@param call opsh.Call
---@param inputs opsh.Values
---@return opsh.Values
function analytic.evaluate(call, inputs)
  return core.run(call.op.handle, "reference", inputs, call.attrs)
end

---The rule's bound is for arithmetic in the call's dtype, and for a result that is stored as it is.
---@param answer opsh.Answer changed in place
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param name string
local function fit_to_kernel(answer, call, kernel, name)
  local value, tolerance = answer.values[name], answer.tolerances[name]
  local initial, is_float = call.initial and call.initial[name], values.is_float(value)
  if not is_float then
    answer.values[name] = initial and value + initial or value
    return
  end
  local precision = precisions.new(precisions.dtype_of(call, kernel, name), kernel)
  local coarsening = precision.unit / values.DTYPES[value:dtype()].unit
  if tolerance ~= BITS and coarsening > 1 then
    local own = value:to("float64"):abs() * precision.unit + precision.underflow
    answer.tolerances[name] = { bound = compare.as_bound(tolerance, value) * coarsening + own }
  end
  if initial or answer.tolerances[name] ~= tolerance then
    require("opsh.oracle.finish").store(answer, call, name, precision)
  elseif tolerance.bound and not value:isfinite():all() then
    tolerance.bound = require("opsh.oracle.finish").where_finite(tolerance.bound:reshape(value:shape()), value)
  end
  answer.biases[name] = precision.bias
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Answer
function analytic.answer(call, kernel)
  if kernel.rounds then
    call = require("opsh.fields").merge(call, { inputs = require("opsh.oracle.rounds").plain(call.inputs, kernel) })
  end
  nodes.charge(values.count_elements(call.inputs) + values.count_elements(call.outputs))
  local outputs, rule = analytic.evaluate(call, call.inputs), call.op:get_rules().bound
  local answer = { values = outputs, tolerances = rule and rule(call, outputs) or {}, biases = {} }
  answer.overrides_slopes = kernel.rounds ~= nil
  for name in pairs(call.outputs) do
    answer.tolerances[name] = answer.tolerances[name] or BITS
    if call.dtype then
      fit_to_kernel(answer, call, kernel, name)
    end
  end
  return answer
end

return analytic
