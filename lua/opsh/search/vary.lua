-- Gives each rare path that the search has found its own tails and values: a find is varied at random, and the
-- variations that still reach its edge are kept.

local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local small = require "opsh.search.small"

local vary = {}

---An edge is rare if at most this share of the seeds reached it.
local RARE = 0.25
local MOST_VARIATIONS, MOST_TURNS = 60, 4
local FEW_ELEMENTS, SHARP_ELEMENTS = 200, 1 << 17
---A case is large from this many plain calls' cost.
local LARGE_CALLS = 48

---Adding a block keeps a size's remainders, so it tends to keep the path; a small change gives it another tail.
local SIZE_CHANGES = { 1, 2, 3, 5, -1, 7, 8, 16, 27, 32, 64, 67, 256, 283, 512, 1024 }

---@param tracer opsh.Tracer
---@param sketch opsh.Sketch
---@param number integer of the variation
---@return table<string, integer> pins
local function variation(tracer, sketch, number)
  local sizes, random, pins = {}, tracer.random, {}
  for _, drawn in ipairs(sketch.drawn) do
    if drawn.kind == "size" then
      table.insert(sizes, drawn)
    end
  end
  -- First each size gets a block more, then a tail.
  local size = sizes[(number - 1) % math.max(#sizes, 1) + 1]
  if size and number <= 2 * #sizes then
    local change = number <= #sizes and 256 or size.value // 3 | 1
    return { [size.key] = draw.snap(size, size.value + change * size.step) }
  end
  for _ = 1, #sketch.drawn > 0 and random:int(0, 2) or 0 do
    local drawn = sketch.drawn[random:int(1, #sketch.drawn)]
    if drawn.kind == "size" then
      local change = random:uniform() < 0.15 and drawn.value or SIZE_CHANGES[random:int(1, #SIZE_CHANGES)] * drawn.step
      pins[drawn.key] = draw.snap(drawn, drawn.value + change)
    else
      pins[drawn.key] = random:int(drawn.low, drawn.high)
    end
  end
  return pins
end

---The values that every path gets first.
local FIRST_VALUES = {
  { style = floats.PLAIN, special = "mixed" },
  { style = floats.NEGATIVE, special = false },
  { style = floats.TIES, special = false },
  { style = floats.TIES, special = "mixed" },
  { style = floats.OFFSET, special = false },
  { style = floats.LARGE, special = false },
}

---@param tracer opsh.Tracer
---@param find opsh.Find
---@param number integer
---@return table values
local function other_values(tracer, find, number)
  local random = tracer.random
  if FIRST_VALUES[number] then
    return FIRST_VALUES[number]
  elseif number % 2 == 1 and find.space:survey().has_patterns then
    return { style = random:uniform() < 0.5 and floats.SPREAD or floats.TIES, special = true }
  end
  return { style = random:int(2, #floats.STYLES), special = false }
end

---@param sketch opsh.Sketch
---@return boolean
local function is_empty(sketch)
  for _, shape in pairs(sketch.shapes) do
    if fields.index_of(shape, 0) then
      return true
    end
  end
  return false
end

---@param tracer opsh.Tracer
---@param find opsh.Find its sketch moves along its path
---@param pins table<string, integer>
---@param values table
---@return boolean whether that stayed on the path
local function try_variation(tracer, find, pins, values)
  local space, seed = find.space, ("%s varied %d"):format(tracer.agenda.subject.seed, tracer.calls)
  local sketch = tracer:changed(space, find.sketch, pins, fields.merge(values, { seed = seed }))
  local is_large = sketch and sketch.cost > LARGE_CALLS * small.unit_cost(space)
  if not sketch or is_large and (sketch.cost > 3 * find.sketch.cost or sketch.cost > tracer.check_budget / 8) then
    return false
  end
  -- Past a large threshold, a variation is taken to stay on its path, which saves tracing it.
  local trace = not is_large and tracer:try(space, sketch)
  if not (is_large or trace and fields.index_of(trace.edges, find.edge)) then
    return false
  end
  tracer:keep(sketch)
  if sketch.cost < 2 * small.unit_cost(space) and not is_empty(sketch) then
    find.sketch = sketch
  end
  return true
end

---Sizes and values by turns. Values need some elements to fall on, so a tiny case grows with them if its path allows.
---@param tracer opsh.Tracer
---@param find opsh.Find
local function vary_find(tracer, find)
  find.variations = find.variations + 1
  local number, sketch = (find.variations + 1) // 2, find.sketch
  if sketch.elements > SHARP_ELEMENTS then
    local style = find.variations % 2 == 1 and floats.INTEGERS or floats.SPARSE
    local sizes = #find.space:survey().sizes
    try_variation(tracer, find, variation(tracer, sketch, sizes + find.variations), { style = style, special = false })
  elseif find.variations % 2 == 1 then
    try_variation(tracer, find, variation(tracer, sketch, number), { style = floats.PLAIN, special = false })
  else
    local values, grown = other_values(tracer, find, number), {}
    for _, drawn in ipairs(sketch.elements < FEW_ELEMENTS and sketch.drawn or {}) do
      if drawn.kind == "size" and drawn.high > drawn.value + 8 * drawn.step and tracer.random:uniform() < 0.7 then
        grown[drawn.key] = drawn.value + 8 * drawn.step
      end
    end
    if not try_variation(tracer, find, grown, values) and next(grown) then
      try_variation(tracer, find, {}, values)
    end
  end
end

---@param tracer opsh.Tracer
---@param find opsh.Find
---@return integer its variations in each round: more for a path with more code of its own, and none for a common one
local function count_turns(tracer, find)
  local rare = 0
  for _, edge in ipairs(find.new_edges) do
    rare = rare + ((tracer.seed_hits[edge] or 0) <= RARE * tracer.seed_count and 1 or 0)
  end
  local most = is_empty(find.sketch) and 4 or MOST_VARIATIONS * 4 * small.unit_cost(find.space) / find.sketch.cost
  return math.max(math.min((rare + 2) // 3, MOST_TURNS, math.ceil(math.max(most, 4)) - find.variations), 0)
end

---Round by round, so that every path has its first variations before any has its last. A costly path has fewer.
---@param tracer opsh.Tracer
function vary.all(tracer)
  for _ = 1, MOST_VARIATIONS do
    for _, find in ipairs(tracer.finds) do
      tracer:commonness(find)
      for _ = 1, count_turns(tracer, find) do
        if tracer.spent > tracer.budget or tracer.agenda.spent > tracer.check_budget then
          return
        end
        vary_find(tracer, find)
      end
    end
  end
end

return vary
