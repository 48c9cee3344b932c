-- Where a comparison in the reference meets a tie, a gradient may take either branch, so its bound is wide. But pieces
-- may join smoothly, as Huber's do, and then there is one gradient. The reference's is taken with each comparison
-- turned the other way at its ties, and with all of them: an element on which those agree is held to them.

local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local joins = {}

---Each comparison takes one more reverse pass.
local MOST_COMPARISONS, MOST_ELEMENTS = 4, 1 << 14

---@param tied table<integer, boolean>
---@return table<integer, boolean>[]
local function list_flips(tied)
  local list = {}
  for _, site in ipairs(fields.sorted_keys(tied)) do
    table.insert(list, { [site] = true })
  end
  if #list > 1 then
    table.insert(list, tied)
  end
  return list
end

---@param expectation opsh.Expectation changed in place
---@param other opsh.Expectation
local function keep_where_agreed(expectation, other)
  local both = compare.as_bound(expectation.tolerance, expectation.value) + (other.tolerance.bound or 0)
  local gap = (expectation.value:to "float64" - other.value):abs()
  expectation.tolerance = { bound = tensors.where(gap:le(both), both + gap, math.huge) }
end

---@param forward opsh.Oracle
---@param oracle opsh.Oracle of the gradient
---@param call opsh.Call of the gradient
---@param kernel opsh.Kernel
---@param outputs opsh.Values the kernel's
---@return opsh.Verdict? failure
function joins.judge(forward, oracle, call, kernel, outputs)
  local all = list_flips(oracle.tied or {})
  local is_affordable = all[1] and #all <= MOST_COMPARISONS + 1 and values.count_elements(call.inputs) <= MOST_ELEMENTS
  local written = is_affordable and oracles.gradient(forward, call, kernel, { flips = {} })
  if not written or written.raised then
    return nil
  end
  for _, flips in ipairs(all) do
    local other = oracles.gradient(forward, call, kernel, { flips = flips })
    if not other or other.raised then
      return nil
    end
    for name, expectation in pairs(written.expectations) do
      keep_where_agreed(expectation, other.expectations[name])
      expectation.origin = "the reference's gradient, which is the same on both sides of this tie"
    end
  end
  local verdict = compare.outputs(call, outputs, written.expectations)
  return verdict.status == "failed" and verdict or nil
end

return joins
