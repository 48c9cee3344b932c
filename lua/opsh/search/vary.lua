-- Gives each rare path that the search has found its own tails and values: a find is varied at random, and the
-- variations that still reach its edge are kept.

local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local small = require "opsh.search.small"

local vary = {}

---An edge is rare if at most this share of the seeds reached it.
local RARE = 0.25
local MOST_VARIATIONS = 60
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

---@param tracer opsh.Tracer
---@param find opsh.Find
---@param number integer
---@return table the values of a variation: plain or sharp for those that every path gets, then any
local function values_for(tracer, find, number)
  local seed, random = ("%s varied %d"):format(find.sketch.recipe.seed, tracer.calls), tracer.random
  if find.sketch.elements > 1 << 17 then
    return { seed = seed, style = number % 2 == 1 and floats.INTEGERS or floats.SPARSE, special = false }
  elseif number <= 2 * #find.space:survey().sizes or number % 4 == 0 then
    return { seed = seed, style = floats.PLAIN, special = false }
  elseif number % 4 == 1 and find.space:survey().has_patterns then
    return { seed = seed, style = ({ 2, 4 })[random:int(1, 2)], special = true }
  end
  return { seed = seed, style = random:int(2, #floats.STYLES), special = false }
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
---@param number integer
local function vary_find(tracer, find, number)
  local space, pins = find.space, variation(tracer, find.sketch, number)
  local sketch = tracer:changed(space, find.sketch, pins, values_for(tracer, find, number))
  local is_large = sketch and sketch.cost > LARGE_CALLS * small.unit_cost(space)
  if not sketch or is_large and (sketch.cost > 3 * find.sketch.cost or sketch.cost > tracer.check_budget / 8) then
    return
  end
  -- Past a large threshold, a variation is taken to stay on its path, which saves tracing it.
  local trace = not is_large and tracer:try(space, sketch)
  if is_large or trace and fields.index_of(trace.edges, find.edge) then
    tracer:keep(sketch)
    if sketch.cost < 2 * small.unit_cost(space) and not is_empty(sketch) then
      find.sketch = sketch
    end
  end
end

---Round by round, so that every path has its first variations before any has its last. A costly path has fewer.
---@param tracer opsh.Tracer
function vary.all(tracer)
  for _ = 1, MOST_VARIATIONS do
    for _, find in ipairs(tracer.finds) do
      if tracer.spent > tracer.budget or tracer.agenda.spent > tracer.check_budget then
        return
      end
      find.variations = find.variations + 1
      local most = is_empty(find.sketch) and 4 or MOST_VARIATIONS * 4 * small.unit_cost(find.space) / find.sketch.cost
      if tracer:commonness(find) <= RARE and find.variations <= math.max(most, 4) then
        vary_find(tracer, find, find.variations)
      end
    end
  end
end

return vary
