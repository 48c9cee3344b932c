-- A half-width tolerance is several percent, and could hide a wrong constant. But rounding errors go both ways:
-- over a sweep, the results' typical ratio to the expected values is 1 to within a few roundings.

local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.check.verdict"

local bias = {}

local MOST_ROUNDINGS, LEAST_CASES = 4, 20

---The least-squares ratio, over the elements that stand well clear of their tolerance.
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param bound opsh.Tensor
---@return number? in units of the dtype's roundoff, from 1; nil if there is nothing to tell
function bias.measure(got, expected, bound)
  local info = values.DTYPES[got:dtype()]
  if info.size > 2 or got:numel() == 0 then
    return nil
  end
  local wide, clarity = got:to "float64", expected / bound:reshape(got:shape())
  local is_clear = clarity:abs():gt(3):minimum(wide:isfinite()):minimum(clarity:isfinite())
  local weights = tensors.where(is_clear, clarity * clarity, 0)
  local total = weights:sum()
  return total > 0 and ((tensors.where(is_clear, wide / expected, 0) * weights):sum() / total - 1) / info.unit or nil
end

---@param biases table<string, number[]> by dtype and output, one for each case
---@return opsh.Verdict? failure
function bias.judge(biases)
  for _, name in ipairs(fields.sorted_keys(biases)) do
    local list = biases[name]
    table.sort(list)
    local median = list[(#list + 1) // 2]
    if #list >= LEAST_CASES and math.abs(median) > MOST_ROUNDINGS then
      local unit = values.DTYPES[name:match "^%S+"].unit
      local summary = "%s is biased: typically %.4g times the expected value, over %d cases\n"
        .. "Each case is within its tolerance, but rounding would go both ways."
      return verdicts.failed("bias", summary, name, 1 + median * unit, #list)
    end
  end
end

return bias
