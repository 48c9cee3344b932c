-- A bound allows for the worst case, and so could hide a wrong constant. But rounding errors go both ways: over a
-- sweep, the results' typical ratio to the expected values is 1 to within a few roundings, and about half of them were
-- rounded away from zero.

local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local bias = {}

---A median of fewer cases could be chance.
local LEAST_CASES = 20
---Truncation is looked for in outputs of these sizes, and found if this share of their elements shows it.
local LEAST_ELEMENTS, MOST_ELEMENTS, MOST_TRUNCATED = 24, 256, 0.97
---A value this close to a number of its dtype, in steps between them, shows no direction of rounding.
local NEAR_A_NUMBER = 0.02

---@class opsh.Bias of one output in one case
---@field ratio? number of the results to the expected values, less 1
---@field share? number the same, over what is allowed
---@field truncated? number the share of elements that were cut off

---Of the elements that lie well between two numbers of the dtype, the share that got the one nearer to zero.
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@return number?
local function share_truncated(got, expected)
  local info = values.DTYPES[got:dtype()]
  local size = expected:to("float64"):abs()
  local spacing = 2 ^ (size:maximum(info.tiny):log() / math.log(2)):floor() * (2 * info.unit)
  local steps = size / spacing
  local is_between = (steps - steps:round()):abs():gt(NEAR_A_NUMBER)
  local is_truncated = got:to("float64"):abs():eq(steps:floor() * spacing)
  -- Equal values round alike, as the copies in a mean's gradient do, so they count once.
  local sorted, order = tensors.where(is_between, size, 0):reshape(-1):sort()
  local is_new = sorted:gt(sorted:pad({ 1 }, { -1 }))
  local count = is_new:sum()
  return count >= LEAST_ELEMENTS and (is_new & is_truncated:reshape(-1):take(0, order)):sum() / count or nil
end

---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@param ratio? number
---@return opsh.Bias
function bias.measure(got, expectation, ratio)
  local info, count = values.DTYPES[got:dtype()], got:numel()
  local is_narrow = info.kind == "float" and info.size <= 2
  local may_truncate = is_narrow and count >= LEAST_ELEMENTS and count <= MOST_ELEMENTS
  return {
    ratio = ratio,
    share = ratio and ratio / (expectation.bias + (is_narrow and info.unit or 0)),
    truncated = may_truncate and expectation.tolerance.bound and share_truncated(got, expectation.value) or nil,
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
    if math.abs((median_of(biases[name], "share"))) > 1 then
      local summary = "%s is biased: typically %.7g times the expected value, over %d cases" .. why
      return verdicts.failed("bias", summary, name, 1 + ratio, count)
    elseif median_of(biases[name], "truncated") > MOST_TRUNCATED then
      return verdicts.failed("bias", "%s is truncated, not rounded to the nearest" .. why, name)
    end
  end
end

return bias
