-- An output may lie within its bound of zero only because its terms happen to cancel, as a dot product of random
-- numbers now and then does. Such a case is no weaker than its neighbours. The same numbers in other places tell the
-- two apart: there the output is far larger than the case's bound, and the kernel must get it right.

local adapt = require "opsh.contract.adapt"
local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local forward = require "opsh.check.forward"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local cancellation = {}

local MOST_SHIFTS = 3

---@param inputs opsh.Values
---@param shift integer
---@return opsh.Values? with the first floating input that is long enough rotated; nil if there is none
local function rotated(inputs, shift)
  for _, name in ipairs(fields.sorted_keys(inputs)) do
    local input = inputs[name]
    if tensors.is_tensor(input) and values.is_float(input) and input:numel() > shift and not input:lengths() then
      local flat = input:reshape(-1)
      local moved = tensors.concat({ flat:slice(0, shift), flat:slice(0, 0, shift) }, 0)
      return fields.merge(inputs, { [name] = moved:reshape(input:shape()) })
    end
  end
end

---@param own table<string, opsh.Expectation> of the rotated call
---@param original table<string, opsh.Expectation>
---@param names string[] of the outputs that lack evidence
---@return table<string, opsh.Expectation> for those, with the wider of the two bounds
local function no_tighter(own, original, names)
  local widened = {}
  for _, name in ipairs(names) do
    local bound = compare.as_bound(own[name].tolerance, own[name].value)
    bound = bound:maximum(compare.as_bound(original[name].tolerance, original[name].value))
    widened[name] = fields.merge(own[name], { tolerance = { bound = bound } })
  end
  return widened
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param oracle opsh.Oracle of that call
---@param verdict opsh.Verdict on that call; gains the evidence that is found
function cancellation.add_evidence(kernel, call, oracle, verdict)
  for shift = 1, MOST_SHIFTS do
    local names = verdicts.unproven(verdict)
    local inputs = names[1] and rotated(adapt.as_written(call), shift)
    if not inputs then
      return
    end
    local ok, other = pcall(adapt.plan, kernel, call.op, inputs, call.attrs)
    local own = ok and other and oracles.consult(other, kernel)
    if own and not own.raised then
      ---@cast other -nil
      local expectations = fields.merge(own.expectations, no_tighter(own.expectations, oracle.expectations, names))
      local found = forward.expect(kernel, other, expectations, true)
      if found.status ~= "passed" then
        -- Another rotation must not outweigh one that the kernel got wrong.
        return
      end
      for _, name in ipairs(names) do
        verdict.evidence[name] = found.evidence[name] or false
      end
    end
  end
end

return cancellation
