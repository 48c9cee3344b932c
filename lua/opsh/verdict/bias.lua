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
---Truncation is looked for in so many elements of an output, and found if typically this share of them shows it.
local LEAST_ELEMENTS, MOST_ELEMENTS, MOST_TRUNCATED = 24, 256, 0.97
---One path alone may truncate, as a vector store does beside a scalar tail. A rounded factor imitates that only in one
---part of a binade. So it is also found if a few cases have this many elements, from both ends of their binades, of
---which this share shows it.
local CLEAR_CASES, CLEAR_ELEMENTS, CLEARLY_TRUNCATED = 2, 180, 0.99
local LOW_SIGNIFICAND, HIGH_SIGNIFICAND, LOW_FRACTION, HIGH_FRACTION, LEAST_AT_EACH_END = 1.25, 1.6, 0.3, 0.7, 0.15
---A value this close to a number of its dtype, in steps between them, shows no direction of rounding.
local NEAR_A_NUMBER = 0.02

---@class opsh.Bias of one output in one case
---@field ratio? number of the results to the expected values, less 1
---@field share? number the same, over what is allowed
---@field truncated? number the share of elements that were cut off
---@field is_truncated? boolean beyond what any other error would give

---@param list opsh.Tensor
---@param low number
---@param high number
---@return boolean whether many lie below the first limit, and many above the second
local function has_both_ends(list, low, high)
  return math.min(list:lt(low):sum(), list:gt(high):sum()) >= LEAST_AT_EACH_END * list:numel()
end

---Of the elements that lie well between two numbers of the dtype, the share that got the one nearer to zero. It says
---nothing if they all lie near one of the two, as they do after a factor of almost 1.
---@param got opsh.Tensor flat
---@param expected opsh.Tensor
---@return number? share
---@return boolean? is_clear
local function share_truncated(got, expected)
  local info = values.DTYPES[got:dtype()]
  local size = expected:to("float64"):abs()
  local spacing = 2 ^ (size:maximum(info.tiny):log() / math.log(2)):floor() * (2 * info.unit)
  local steps = size / spacing
  local is_between = (steps - steps:round()):abs():gt(NEAR_A_NUMBER)
  local is_truncated = got:to("float64"):abs():eq(steps:floor() * spacing)
  -- Equal values round alike, as the copies in a mean's gradient do, so they count once.
  local sorted, order = tensors.where(is_between, size, 0):sort()
  local is_new = sorted:gt(sorted:pad({ 1 }, { -1 }))
  local count = is_new:sum()
  local share = count >= LEAST_ELEMENTS and (is_new & is_truncated:take(0, order)):sum() / count or nil
  if not share or share <= MOST_TRUNCATED then
    return share
  end
  local _, new_first = is_new:to("uint8"):sort(0, true)
  steps = steps:take(0, order:take(0, new_first:slice(0, 0, count)))
  if not has_both_ends(steps - steps:floor(), LOW_FRACTION, HIGH_FRACTION) then
    return nil
  end
  local is_clear = count >= CLEAR_ELEMENTS and share >= CLEARLY_TRUNCATED
  return share, is_clear and has_both_ends(steps * (2 * info.unit), LOW_SIGNIFICAND, HIGH_SIGNIFICAND)
end

---@param whole opsh.Tensor
---@return opsh.Tensor flat: all of it, or a part a third of the way in, which is seldom the head or the tail of a row
local function sample_of(whole)
  local first = math.max(whole:numel() - MOST_ELEMENTS, 0) // 3
  return whole:reshape(-1):slice(0, first, math.min(first + MOST_ELEMENTS, whole:numel()))
end

---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@param ratio? number
---@return opsh.Bias
function bias.measure(got, expectation, ratio)
  local info, count = values.DTYPES[got:dtype()], got:numel()
  local is_narrow = info.kind == "float" and info.size <= 2
  local found = { ratio = ratio, share = ratio and ratio / (expectation.bias + (is_narrow and info.unit or 0)) }
  if is_narrow and count >= LEAST_ELEMENTS and expectation.tolerance.bound then
    found.truncated, found.is_truncated = share_truncated(sample_of(got), sample_of(expectation.value))
  end
  return found
end

---@param cases opsh.Bias[]
---@return integer
local function count_truncated(cases)
  local count = 0
  for _, case in ipairs(cases) do
    count = count + (case.is_truncated and 1 or 0)
  end
  return count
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
    elseif count_truncated(biases[name]) >= CLEAR_CASES then
      return verdicts.failed("bias", "%s is truncated at some sizes, not rounded to the nearest" .. why, name)
    end
  end
end

return bias
