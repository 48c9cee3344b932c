-- What checking a case will take. A sweep spends its budget by these estimates and never by a clock, so a seed gives
-- the same cases on any machine under any load. The unit is about a nanosecond of one core.

local fill = require "opsh.search.fill"

local costs = {}

costs.SECOND = 1e9

---@class opsh.Rates
---@field call number
---@field element number of an input or output
---@field term number of the innermost loop

---@type opsh.Rates
costs.USUAL = { call = 3e5, element = 20, term = 4 }
local RUNNING = { element = 8, term = 3 }
---A check with the gradient takes this many times as long.
costs.WITH_GRADIENT = 3
---From this many elements on, a kernel is run in as few layouts as possible.
costs.BRIEF_ELEMENTS = 20000

---@param a number
---@param b number
---@return boolean
local function descending(a, b)
  return a > b
end

---The innermost loop of most operators runs over all of their sizes. That misses a convolution's filter, which is
---drawn as an attribute; but the three tensors of a contraction hold each of its loops twice between them.
---@param sketch opsh.Sketch
---@param ranges? table<string, opsh.Range>
---@param counts number[] of the elements of each distinct shape, the largest first
---@return number
local function count_terms(sketch, ranges, counts)
  local product = 1.0
  for _, drawn in ipairs(sketch.drawn) do
    local range = ranges and ranges[drawn.key]
    if drawn.kind == "size" and (not range or range.is_extent) then
      product = product * math.max(drawn.value, 1)
    end
  end
  local first, second, third = counts[1] or 0, counts[2] or counts[1] or 0, counts[3] or 0
  return math.max(math.min(product, first * math.max(second, 1)), math.sqrt(first * second * third))
end

---@param sketch opsh.Sketch
---@param ranges? table<string, opsh.Range>
---@param rates opsh.Rates
---@return number elements of its inputs and outputs
---@return number terms of its innermost loop
---@return number cost of a forward check
function costs.estimate(sketch, ranges, rates)
  local elements, counts, seen = 0.0, {}, {}
  for _, shape in pairs(sketch.shapes) do
    -- An empty tensor still has loops over its other axes.
    local count, text = fill.count(shape, 1), table.concat(shape, " ")
    elements = elements + math.max(fill.count(shape), count / 4)
    if not seen[text] then
      seen[text] = true
      table.insert(counts, count)
    end
  end
  table.sort(counts, descending)
  local terms = count_terms(sketch, ranges, counts)
  return elements, terms, rates.call + rates.element * elements + rates.term * terms
end

---@param sketch opsh.Sketch
---@return number the cost of running a kernel once, with no reference
function costs.of_running(sketch)
  return RUNNING.element * sketch.elements + RUNNING.term * sketch.terms
end

return costs
