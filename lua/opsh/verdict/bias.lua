-- A half-width tolerance is several percent, and could hide a wrong constant. But rounding errors go both ways:
-- over a sweep, the results' typical ratio to the expected values is 1 to within a few roundings, and
-- about half of them were rounded away from zero.

local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local bias = {}

local MOST_ROUNDINGS, LEAST_CASES = 4, 20
local LEAST_ELEMENTS, MOST_ELEMENTS, MOST_TRUNCATED = 24, 256, 0.97

---@class opsh.Bias of one output in one case
---@field ratio? number in units of the dtype's roundoff, from 1
---@field truncated? number the share of elements that were cut off

---The least-squares ratio, over the elements that stand well clear of their tolerance.
---@param wide opsh.Tensor
---@param expected opsh.Tensor
---@param bound opsh.Tensor
---@return number?
local function ratio_to(wide, expected, bound)
  local clarity = expected / bound:reshape(wide:shape())
  local is_clear = clarity:abs():gt(3):minimum(wide:isfinite()):minimum(clarity:isfinite())
  local weights = tensors.where(is_clear, clarity * clarity, 0)
  local total = weights:sum()
  return total > 0 and (tensors.where(is_clear, wide / expected, 0) * weights):sum() / total or nil
end

---Of the elements that lie well between two numbers of the dtype, the share that got the one nearer to zero.
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@return number?
local function share_truncated(got, expected)
  local info = values.DTYPES[got:dtype()]
  local size = expected:to("float64"):abs()
  local spacing = 2 ^ (size:maximum(info.tiny):log() / math.log(2)):floor() * (2 * info.unit)
  local steps = size / spacing
  local is_between = (steps - steps:round()):abs():gt(0.02):to "int64"
  local count = is_between:sum()
  return count >= LEAST_ELEMENTS and (is_between * got:to("float64"):abs():eq(steps:floor() * spacing)):sum() / count
    or nil
end

---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param bound opsh.Tensor
---@return opsh.Bias? nil unless it is of half width
function bias.measure(got, expected, bound)
  local info, count = values.DTYPES[got:dtype()], got:numel()
  if info.size > 2 or count == 0 then
    return nil
  end
  local ratio = ratio_to(got:to "float64", expected, bound)
  return {
    ratio = ratio and (ratio - 1) / info.unit,
    truncated = count >= LEAST_ELEMENTS and count <= MOST_ELEMENTS and share_truncated(got, expected) or nil,
  }
end

---@param cases opsh.Bias[]
---@param field string
---@return number median 0 if too few cases tell
---@return integer count
local function median_of(cases, field)
  local list = {}
  for _, case in ipairs(cases) do
    list[#list + 1] = case[field]
  end
  table.sort(list)
  return #list >= LEAST_CASES and list[(#list + 1) // 2] or 0, #list
end

---@param biases table<string, opsh.Bias[]> by dtype and output, one for each case
---@return opsh.Verdict? failure
function bias.judge(biases)
  local why = "\nEach case is within its tolerance, but rounding would go both ways."
  for _, name in ipairs(fields.sorted_keys(biases)) do
    local ratio, count = median_of(biases[name], "ratio")
    if math.abs(ratio) > MOST_ROUNDINGS then
      local summary = "%s is biased: typically %.4g times the expected value, over %d cases" .. why
      return verdicts.failed("bias", summary, name, 1 + ratio * values.DTYPES[name:match "^%S+"].unit, count)
    elseif median_of(biases[name], "truncated") > MOST_TRUNCATED then
      return verdicts.failed("bias", "%s is truncated, not rounded to the nearest" .. why, name)
    end
  end
end

return bias
