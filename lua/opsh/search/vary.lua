-- Gives each rare path that the search has found its own tails and values: a find is varied, in order and then at
-- random, and the variations that still reach its edge are kept. They start from a case in which every size has room,
-- since a fault often needs two loops to repeat, or one to repeat while another has a tail.

local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local small = require "opsh.search.small"

local vary = {}

---An edge is rare if at most this share of the seeds reached it; and at the second, its limits and options matter too.
local RARE, RARE_LIMIT = 0.25, 0.05
local MOST_VARIATIONS, MOST_TURNS, OPTIONS_PER_TURN = 60, 4, 3
local FEW_ELEMENTS, SHARP_ELEMENTS = 200, 1 << 17
---A case is large from this many plain calls' cost.
local LARGE_CALLS = 48

---Adding a block keeps a size's remainders, so it tends to keep the path; a small change gives it another tail.
local SIZE_CHANGES = { 1, 2, 3, 5, -1, 7, 8, 16, 27, 32, 64, 67, 256, 283, 512, 1024 }
---A size has room from this many steps on, and gets it by one of these changes.
local ROOMY_STEPS, ROOM_CHANGES = 6, { 4, 8 }
---That may raise its cost to this many plain calls'.
local ROOMY_CALLS = 3
---A random variation may build on the one before, up to this many times.
local LONGEST_WALK = 4

---@param sketch opsh.Sketch
---@return opsh.Drawn[]
local function sizes_of(sketch)
  local sizes = {}
  for _, drawn in ipairs(sketch.drawn) do
    if drawn.kind == "size" then
      table.insert(sizes, drawn)
    end
  end
  return sizes
end

---@param tracer opsh.Tracer
---@param sketch opsh.Sketch
---@param number integer of the variation
---@return table<string, integer> pins
local function variation(tracer, sketch, number)
  local sizes, random, pins = sizes_of(sketch), tracer.random, {}
  -- First each size gets a tail, then a block more, then a longer tail.
  local size = sizes[#sizes - (number - 1) % math.max(#sizes, 1)]
  local change = size and ({ 1, 256, size.value // 3 | 1 })[(number - 1) // #sizes + 1]
  if change then
    return { [size.key] = draw.snap(size, size.value + change * size.step) }
  end
  for _ = 1, #sketch.drawn > 0 and random:int(0, 2) or 0 do
    local drawn = sketch.drawn[random:int(1, #sketch.drawn)]
    if drawn.kind == "size" then
      change = random:uniform() < 0.15 and drawn.value or SIZE_CHANGES[random:int(1, #SIZE_CHANGES)] * drawn.step
      pins[drawn.key] = draw.snap(drawn, drawn.value + change)
    else
      pins[drawn.key] = random:int(drawn.low, drawn.high)
    end
  end
  return pins
end

local SHARP_STYLES = { floats.LEVELS, floats.INTEGERS, floats.SPARSE, floats.PEAKS }
---The values that every path gets first.
local FIRST_VALUES = {
  { style = floats.PLAIN, special = "mixed" },
  { style = floats.NEGATIVE, special = false },
  { style = floats.TIES, special = false },
  { style = floats.RISING, special = false },
  { style = floats.TIES, special = "mixed" },
  { style = floats.OFFSET, special = false },
  { style = floats.LARGE, special = false },
  { style = floats.FALLING, special = false },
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
---@param find opsh.Find
---@param from opsh.Sketch on its path
---@param pins table<string, integer>
---@param values table
---@return opsh.Sketch? if it stayed on the path
local function try_variation(tracer, find, from, pins, values)
  local space, seed = find.space, ("%s varied %d"):format(tracer.agenda.subject.seed, tracer.calls)
  local sketch = tracer:changed(space, from, pins, fields.merge(values, { seed = seed }))
  local is_large = sketch and sketch.cost > LARGE_CALLS * small.unit_cost(space)
  if not sketch or is_large and (sketch.cost > 3 * find.sketch.cost or sketch.cost > tracer.check_budget / 8) then
    return nil
  end
  -- Past a large threshold, a variation is taken to stay on its path, which saves tracing it.
  local trace = not is_large and tracer:try(space, sketch)
  if not (is_large or trace and fields.index_of(trace.edges, find.edge)) then
    return nil
  end
  tracer:keep(sketch)
  return sketch
end

local PLAIN = { style = floats.PLAIN, special = false }

---@param tracer opsh.Tracer
---@param find opsh.Find its sketch grows, as far as its path and its cost allow
local function make_room(tracer, find)
  local most, sizes = math.max(ROOMY_CALLS * small.unit_cost(find.space), 2 * find.sketch.cost), sizes_of(find.sketch)
  for i = #sizes, 1, -1 do
    local size = sizes[i]
    for _, change in ipairs(size.value < math.min(ROOMY_STEPS * size.step, size.high) and ROOM_CHANGES or {}) do
      local pins = { [size.key] = draw.snap(size, size.value + change * size.step) }
      local grown = try_variation(tracer, find, find.sketch, pins, PLAIN)
      if grown and grown.cost <= most then
        find.sketch = grown
        break
      end
    end
  end
end

---An optional input or a flag often has no branch of its own inside a path, so no new edge would show it.
---@param tracer opsh.Tracer
---@param find opsh.Find its sketch gains the optional inputs that its path allows
local function flip_switches(tracer, find)
  for _, drawn in ipairs(find.sketch.drawn) do
    if drawn.kind ~= "size" and drawn.high - drawn.low == 1 then
      local pins = { [drawn.key] = drawn.low + drawn.high - drawn.value }
      local flipped = try_variation(tracer, find, find.sketch, pins, PLAIN)
      if flipped and #fields.sorted_keys(flipped.shapes) > #fields.sorted_keys(find.sketch.shapes) then
        find.sketch = flipped
      end
    end
  end
end

---@param sketch opsh.Sketch
---@param known? table<string, integer> draws to leave alone
---@return { from: opsh.Sketch, pins: table<string, integer> }[] each other value of each choice
local function other_options(sketch, known)
  local list = {}
  for _, drawn in ipairs(sketch.drawn) do
    local is_open = not (draw.is_wide(drawn) or known and known[drawn.key])
    for option = drawn.low, is_open and math.min(drawn.high, drawn.low + draw.MOST_OPTIONS) or drawn.low - 1 do
      list[#list + 1] = option ~= drawn.value and { from = sketch, pins = { [drawn.key] = option } } or nil
    end
  end
  return list
end

---A fast path that forgets to test an attribute is wrong at its other values, and no branch shows that.
---@param tracer opsh.Tracer
---@param find opsh.Find
local function vary_options(tracer, find)
  find.options = find.options or other_options(find.sketch)
  local kept = 0
  while find.options[1] and kept < OPTIONS_PER_TURN do
    local option = table.remove(find.options, 1)
    local sketch = try_variation(tracer, find, option.from, option.pins, PLAIN)
    for _, further in ipairs(sketch and other_options(sketch, option.from.recipe.draws) or {}) do
      table.insert(find.options, 1, further)
    end
    kept = kept + (sketch and 1 or 0)
  end
end

---@param tracer opsh.Tracer
---@param find opsh.Find
---@param number integer
local function vary_sizes(tracer, find, number)
  local from = number % LONGEST_WALK ~= 1 and number > 3 * #sizes_of(find.sketch) and find.walked or find.sketch
  local sketch = try_variation(tracer, find, from, variation(tracer, from, number), PLAIN)
  local is_cheap = sketch and sketch.cost < ROOMY_CALLS * small.unit_cost(find.space) and not is_empty(sketch)
  find.walked = is_cheap and sketch or from
end

---Sizes and values by turns. Values need some elements to fall on, so a tiny case grows with them if its path allows.
---@param tracer opsh.Tracer
---@param find opsh.Find
local function vary_find(tracer, find)
  if find.variations == 0 and not is_empty(find.sketch) and find.sketch.elements <= SHARP_ELEMENTS then
    flip_switches(tracer, find)
    make_room(tracer, find)
  end
  find.variations = find.variations + 1
  local number, sketch = (find.variations + 1) // 2, find.sketch
  if sketch.elements > SHARP_ELEMENTS then
    local style = SHARP_STYLES[find.variations % #SHARP_STYLES + 1]
    local pins = variation(tracer, sketch, 2 * #sizes_of(sketch) + find.variations)
    try_variation(tracer, find, sketch, pins, { style = style, special = false })
  elseif find.variations % 2 == 1 then
    vary_sizes(tracer, find, number)
    if tracer:commonness(find) <= RARE_LIMIT then
      vary_options(tracer, find)
    end
  else
    local values, grown = other_values(tracer, find, number), {}
    for _, size in ipairs(sketch.elements < FEW_ELEMENTS and sizes_of(sketch) or {}) do
      if size.high > size.value + 8 * size.step and tracer.random:uniform() < 0.7 then
        grown[size.key] = size.value + 8 * size.step
      end
    end
    if not try_variation(tracer, find, sketch, grown, values) and next(grown) then
      try_variation(tracer, find, sketch, {}, values)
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

---A find with no edge of its own lies at a limit of some path. If that path is rare, the limit gets its values too.
---@param tracer opsh.Tracer
---@param find opsh.Find
---@param values table
local function vary_limit(tracer, find, values)
  local is_rare = false
  for _, edge in ipairs(#find.new_edges == 0 and find.trace.edges or {}) do
    is_rare = is_rare or (tracer.seed_hits[edge] or 0) <= RARE_LIMIT * tracer.seed_count
  end
  local is_cheap = is_rare and find.sketch.cost <= LARGE_CALLS * small.unit_cost(find.space)
  local sketch = is_cheap and tracer:changed(find.space, find.sketch, {}, values)
  if sketch then
    tracer:keep(sketch)
  end
end

---Round by round, so that every path has its first variations before any has its last. A costly path has fewer.
---@param tracer opsh.Tracer
function vary.all(tracer)
  for round = 1, MOST_VARIATIONS do
    for _, find in ipairs(tracer.finds) do
      tracer:commonness(find)
      if round % 2 == 0 and round > 2 and FIRST_VALUES[round // 2] and tracer.agenda.spent < tracer.check_budget then
        vary_limit(tracer, find, FIRST_VALUES[round // 2])
      end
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
