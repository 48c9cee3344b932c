-- The oracle: for a call on a kernel, the expected values, a bound for each element, and the gradient.
--
-- A provider answers for each kind of reference: analytic.lua for an operator that states its own bound, traced.lua for
-- tensor arithmetic, and opaque.lua for any other. Nothing outside this folder knows which. A bound depends on the call
-- and on what the kernel declares, and never on what the kernel returns.

local errors = require "opsh.op.errors"
local nodes = require "opsh.trace.node"
local precisions = require "opsh.oracle.precision"
local process = require "opsh.core.process"
local tensors = require "opsh.core.tensor"
local tolerances = require "opsh.tolerance"
local values = require "opsh.values"

local oracles = {}

---What a provider knows of a call's outputs.
---@class opsh.Answer
---@field values opsh.Values in any dtype that holds them
---@field tolerances table<string, opsh.Tolerance> with the rounding to the outputs' dtypes
---@field biases table<string, number> how far each may lean to one side over a sweep; absent if that is not known
---@field has_kinks? boolean a gradient was left open at a kink
---@field tied? table<integer, boolean> by number, the reference's comparisons at which it was
---@field overrides_slopes? boolean the reference's gradient is not meant to be its derivative
---@field may_hide_overflow? boolean the inputs are so extreme that an unseen step may overflow

---@class opsh.Provider
---@field answer fun(call: opsh.Call, kernel: opsh.Kernel, options: opsh.OracleOptions): opsh.Answer? nil if it cannot
---@field evaluate fun(call: opsh.Call, inputs: opsh.Values): opsh.Values the reference alone, on float64 inputs
---@field has_gradient? boolean it answers for the gradient operator too
---@field is_extreme_for_gradient? fun(call: opsh.Call, kernel: opsh.Kernel): boolean
---@field spreads_nan? boolean the reference can be run on NaN, which reaches every output that depends on it
---@field vary? function see differences/screen.lua

---@class opsh.OracleOptions
---@field splits_ties? boolean a gradient takes the middle of each kink, and not all of it
---@field flips? table<integer, boolean> if given, no comparison is left open; these take the other side of a tie

---@class opsh.Oracle: opsh.Answer
---@field raised? opsh.OpError the reference refuses the call
---@field planned opsh.Values the call's outputs
---@field package stored? opsh.Values see oracles.outputs
---@field expectations table<string, opsh.Expectation>
---@field provider opsh.Provider

---Raised by a consultation that would take more than the limit on work.
oracles.TOO_LARGE = nodes.TOO_LARGE

local work_limit = math.huge

---@return number the elements times steps that all consultations have taken
function oracles.work()
  return nodes.work
end

---@param limit? number on the work of one consultation
function oracles.limit_work(limit)
  work_limit = limit or math.huge
end

---@param op opsh.Operator
---@return boolean whether it is the gradient of a reference that can differentiate itself
local function has_autograd(op)
  return op.forward ~= nil and op.forward:get_rules().gradient ~= nil
end

---@param op opsh.Operator
---@return string[] modules to try in turn
local function providers_of(op)
  return op.folder and { "analytic" } or { "traced", op.forward and not has_autograd(op) and "differenced" or "opaque" }
end

---@param value any
---@param planned any
---@return any
local function as_stored(value, planned)
  if not tensors.is_tensor(planned) then
    return value
  elseif value:dtype() ~= planned:dtype() then
    value = values.is_float(planned) and tensors.rounded(value, planned:dtype()) or value:to(planned:dtype())
  end
  return require("opsh.op.user").as_planned(value, planned)
end

---A method whose errors follow the largest terms also spreads a NaN over them all.
---@param value opsh.Tensor
---@param tolerance opsh.Tolerance
---@return opsh.Tolerance
local function normwise(value, tolerance)
  local largest = require("opsh.verdict.compare").as_bound(tolerance, value):max() * precisions.NORMWISE
  return { bound = tensors.full(value:shape(), value:isfinite():all() and largest or math.huge) }
end

---An intermediate output is saved for a gradient, and there is none where it is not finite. Methods differ there:
---Welford's gives a lone NaN a variance of 0.
---@param value opsh.Tensor
---@param tolerance opsh.Tolerance
---@return opsh.Tolerance
local function only_where_finite(value, tolerance)
  local is_finite = value:isfinite()
  return is_finite:all() and tolerance or { bound = tensors.where(is_finite, tolerance.bound or 0.0, math.huge) }
end

---@param slot opsh.Slot
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param answer opsh.Answer
---@return opsh.Expectation
local function expectation_of(slot, call, kernel, answer)
  local planned, value, tolerance = call.outputs[slot.name], answer.values[slot.name], answer.tolerances[slot.name]
  local is_float = tensors.is_tensor(planned) and values.is_float(planned)
  if kernel.normwise and is_float and planned:numel() > 0 then
    tolerance = normwise(value, tolerance)
  end
  return {
    value = is_float and tolerance.rule ~= "bits" and value or as_stored(value, planned),
    like = tensors.is_tensor(planned) and planned or nil,
    tolerance = slot.intermediate and is_float and not call.op.folder and only_where_finite(value, tolerance)
      or tolerance,
    origin = "the reference",
    bias = not kernel.normwise and answer.biases[slot.name] or nil,
  }
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@param answer opsh.Answer
---@param provider opsh.Provider
---@return opsh.Oracle
local function complete(call, kernel, answer, provider)
  local oracle = answer --[[@as opsh.Oracle]]
  oracle.provider, oracle.planned, oracle.expectations = provider, call.outputs, {}
  for _, slot in ipairs(call.op.outputs) do
    oracle.expectations[slot.name] = call.outputs[slot.name] and expectation_of(slot, call, kernel, answer)
  end
  oracle.expectations = oracles.within(oracle.expectations, kernel.tolerance)
  return oracle
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@param options opsh.OracleOptions
---@param names string[] of providers
---@return opsh.Oracle?
local function ask(call, kernel, options, names)
  for _, name in ipairs(names) do
    local provider = require("opsh.oracle." .. name)
    local answer = provider.answer(call, kernel, options)
    if answer then
      return complete(call, kernel, answer, provider)
    end
  end
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@param options opsh.OracleOptions
---@param names string[] of providers
---@return opsh.Oracle?
local function consult(call, kernel, options, names)
  local outer, outer_limit = table.pack(process.doing("the reference of " .. call.op.name)), nodes.work_limit
  nodes.work_limit = nodes.work + work_limit
  local ok, result = pcall(ask, call, kernel, options, names)
  nodes.work_limit = outer_limit
  process.doing(table.unpack(outer, 1, outer.n))
  if ok then
    return result
  elseif errors.is(result) then
    return { raised = result, planned = {}, expectations = {} }
  end
  local text = ("the reference of %s failed: %s"):format(call.op.name, require("opsh.source").text(result))
  error(result == oracles.TOO_LARGE and result or text, 0)
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Oracle
function oracles.consult(call, kernel)
  return (assert(consult(call, kernel, {}, providers_of(call.op))))
end

---@param oracle opsh.Oracle
---@return opsh.Values the outputs as a perfect kernel would give them
function oracles.outputs(oracle)
  if not oracle.stored then
    oracle.stored = {}
    for name, planned in pairs(oracle.planned) do
      oracle.stored[name] = as_stored(oracle.values[name], planned)
    end
  end
  return oracle.stored
end

---The oracle of a gradient, from the provider that answered for its forward call.
---@param oracle opsh.Oracle the forward call's
---@param call opsh.Call of the gradient operator, for some dOut
---@param kernel opsh.Kernel the gradient kernel
---@param options? opsh.OracleOptions
---@return opsh.Oracle? nil if there are only finite differences to go by
function oracles.gradient(oracle, call, kernel, options)
  if has_autograd(call.op) then
    return consult(call, kernel, options or {}, oracle.provider.has_gradient and providers_of(call.op) or { "opaque" })
  end
  return oracle.provider.has_gradient and consult(call, kernel, options or {}, { providers_of(call.op)[1] }) or nil
end

---Expectations with a stated tolerance in place of the derived bounds.
---@param expectations table<string, opsh.Expectation>
---@param stated? opsh.StatedTolerance
---@return table<string, opsh.Expectation>
function oracles.within(expectations, stated)
  local replaced = {}
  for name, old in pairs(expectations) do
    local limits = tolerances.of_output(stated, name)
    local is_bool = tensors.is_tensor(old.value) and old.value:dtype() == "bool"
    replaced[name] = old
    if limits and not is_bool then
      replaced[name] = { value = old.value, like = old.like, origin = old.origin, tolerance = limits }
      replaced[name].derived = old.derived or old.tolerance
    end
  end
  return replaced
end

return oracles
