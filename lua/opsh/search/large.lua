-- The large cases of a sweep: each size, and products of sizes, past the powers of two at which indices narrow and
-- kernels change their method; the sizes of real models; and whatever the generator or the sweep names.
--
-- What is named comes first and is not subject to the budget. The rest is taken in rising order for as long as the
-- budget lasts, with the gradient where that is affordable too. Values are those that keep long sums sharp.

local costs = require "opsh.search.cost"
local draw = require "opsh.search.draw"
local edges = require "opsh.search.edges"
local fields = require "opsh.fields"
local fill = require "opsh.search.fill"
local floats = require "opsh.search.floats"
local shapes = require "opsh.op.shapes"
local small = require "opsh.search.small"
local steer = require "opsh.search.steer"
local values = require "opsh.values"

local large = {}

local PLAIN, INTEGERS, SPARSE, PEAKS = floats.PLAIN, floats.INTEGERS, floats.SPARSE, floats.PEAKS
---Added to a power of two, these leave a tail after every block, and a tail of that tail.
local SHORT_TAIL, LONG_TAIL = 283, 1051

---In the order of their claim on the budget. `along` is one size, `across` two, and `product` all of them together.
---`is_stretched` spares the reference where it can: see stretch.lua.
local STEPS = {
  { along = (1 << 15) + SHORT_TAIL, style = PLAIN },
  { along = (1 << 16) + SHORT_TAIL, style = INTEGERS },
  { along = 11008, style = INTEGERS },
  { product = 1 << 17, style = PLAIN },
  { across = { 259, 261 }, style = INTEGERS },
  { along = 50257, style = PEAKS },
  { along = 8192, style = PLAIN },
  { along = (1 << 16) + LONG_TAIL, style = floats.EQUAL_RUN },
  { along = (1 << 20) + LONG_TAIL, style = INTEGERS },
  { product = 1 << 20, style = INTEGERS },
  { along = (1 << 17) + SHORT_TAIL, style = SPARSE },
  { along = 300007, style = floats.LEVELS },
  { models = true },
  { along = (1 << 22) + LONG_TAIL, style = INTEGERS, is_stretched = true },
  { along = (1 << 24) + LONG_TAIL, style = SPARSE, is_stretched = true },
  { along = 1 << 16, style = SPARSE },
  { along = 14336, style = PLAIN },
  { along = 32000, style = INTEGERS },
  { across = { 1027, 1031 }, style = SPARSE },
  { product = 1 << 22, style = SPARSE },
  { along = 128256, style = PLAIN },
  { product = 1 << 24, style = INTEGERS },
  { along = (1 << 22) + LONG_TAIL, style = INTEGERS },
  { along = 151936, style = PEAKS },
  { along = 1 << 20, style = PEAKS },
  { along = (1 << 20) + SHORT_TAIL, style = PEAKS },
  { across = { 4097, 4112 }, style = INTEGERS },
  { along = (1 << 24) + LONG_TAIL, style = SPARSE },
}

---A case keeps its gradient if that takes no more than this share of the budget.
local GRADIENT_SHARE = 0.08
---The free sizes of a long case are lowered to stay within this share.
local FREE_SHARE = 0.002
---Even a case that was asked for is left out past this cost.
local MOST_NAMED_COST = 20 * costs.SECOND
---About 2 GB of a worker's memory. Decoding a packed input takes as much again.
local MOST_STEP_ELEMENTS = 3.2 * 2 ^ 24
---A long size may bring this many elements with each of its own. Other sizes may have a large least, and one such case
---would then take the budget of many.
local MOST_WIDTH = 8
local MOST_CROSSINGS = 16
---Prime, so that the stretched size has a tail.
local STRETCHED_PIECE = 4099
local WIDENED_ELEMENTS = 1 << 20
local ALL_CODES = 1 << 16

---@class opsh.Climb
---@field agenda opsh.Agenda
---@field budget number
---@field turn integer counts its wishes, for their seeds

---@param climb opsh.Climb
---@param wish table
---@return opsh.Wish
local function seeded(climb, wish)
  climb.turn = climb.turn + 1
  local seed = ("%s large %d"):format(climb.agenda.subject.seed, climb.turn)
  return fields.merge({ seed = seed, most = FREE_SHARE * climb.budget, special = false }, wish)
end

---A generator may allocate by itself, unchecked, so the growth of its cases is first measured on small ones.
---@param space opsh.Space
---@param pins table<string, integer>
---@return number a guess of the elements at these sizes
local function foresee(space, pins)
  local measured, longest = {}, 1
  for _, value in pairs(pins) do
    longest = math.max(longest, value)
  end
  for i, top in ipairs(longest > edges.SIZES[#edges.SIZES] and { 64, 128 } or {}) do
    local scaled = {}
    for key, value in pairs(pins) do
      scaled[key] = value > edges.PAIRS[1][1] and math.ceil(value * (top / longest)) or value
    end
    local sketch = steer.grant(space, { seed = "foresight", scale = "one", pins = scaled })
    measured[i] = sketch and sketch.elements or 1
  end
  local power = measured[2] and math.floor(math.log(measured[2] / measured[1], 2) + 0.5) or 0
  return power > 0 and measured[2] * (longest / 128) ^ power / 2 or 0
end

---@param space opsh.Space
---@param wish opsh.Wish
---@param most_cost? number past which the case is of no use
---@return opsh.Sketch?
function large.grant(space, wish, most_cost)
  -- Where a sketch needs real tensors, one that would be dropped is not worth drawing.
  local is_real = (space.level or 1) > 1 and most_cost
  local most = is_real and math.min(most_cost / space.rates.element, MOST_STEP_ELEMENTS) or 2 * space.MOST_ELEMENTS
  if foresee(space, wish.pins or {}) > most then
    return nil
  end
  return small.grant(space, wish)
end

---@param climb opsh.Climb
---@param space opsh.Space
---@param wish opsh.Wish
---@param is_named? boolean
---@return opsh.Sketch? if it is on the agenda
local function add(climb, space, wish, is_named)
  local agenda = climb.agenda
  local left = is_named and MOST_NAMED_COST or climb.budget - agenda.spent
  local sketch = large.grant(space, wish, left)
  -- The longest cases keep their axes of size 1, for the paths that ask for one.
  sketch = sketch and not is_named and sketch.elements < WIDENED_ELEMENTS and agenda:widened(sketch, wish.pins)
    or sketch
  if not (agenda:admits(space, sketch, wish.extra ~= nil) and sketch) then
    return nil
  end
  local with_gradient = sketch.cost * costs.WITH_GRADIENT
  local has_gradient = with_gradient <= math.min(left, is_named and climb.budget or GRADIENT_SHARE * climb.budget)
  local most_elements = next(space.domains[1].formats) and MOST_STEP_ELEMENTS / 2 or MOST_STEP_ELEMENTS
  local is_oversized = not is_named and sketch.elements > math.min(most_elements, wish.most_elements or math.huge)
  if sketch.cost > left or is_oversized then
    agenda:leave_out((is_named or is_oversized) and agenda.TOO_LARGE or agenda.NO_TIME)
    return nil
  elseif agenda:is_new(sketch) then
    agenda:add { agenda:recipe_of(sketch, { has_gradient = has_gradient and agenda.subject.has_gradient }) }
  end
  return sketch
end

---@param found opsh.Survey
---@return opsh.Range[] the sizes that make shapes, the last first: it is usually the innermost axis
function large.extents_of(found)
  local extents = {}
  for _, range in ipairs(found.sizes) do
    if range.is_extent then
      table.insert(extents, 1, range)
    end
  end
  return extents
end

---Odd sizes, as equal as their ranges allow, whose product is just past a target.
---@param extents opsh.Range[]
---@param target number
---@return table<string, integer>
function large.spread(extents, target)
  local order, pins = fields.merge(extents), {}
  table.sort(order, function(a, b)
    return a.high < b.high or a.high == b.high and a.key < b.key
  end)
  for i, range in ipairs(order) do
    local size = draw.snap(range, math.ceil(target ^ (1 / (#order - i + 1))) + 1 | 3)
    pins[range.key], target = size, math.max(target / math.max(size, 1), 1)
  end
  return pins
end

---A model names draws, attributes, optional inputs and whole shapes.
---@param op opsh.Operator
---@param model table<string, any>
---@return table wish
function large.wish_of_model(op, model)
  local pins, forced = {}, {}
  for name, value in pairs(model) do
    local is_attr = fields.index_of(fields.names(op.attrs), name)
    if is_attr then
      forced[name] = value
    end
    if type(value) == "boolean" then
      pins[name] = not is_attr and (value and 2 or 1) or nil
    elseif type(value) == "table" and not is_attr then
      pins[name .. " rank"] = #value
      for back = 1, #value do
        pins[name .. " -" .. back] = value[#value - back + 1]
      end
    else
      pins[name] = math.type(value) == "integer" and value or nil
    end
  end
  return { pins = pins, forced = forced, style = INTEGERS }
end

---@param space opsh.Space
---@param step table
---@return table[] wishes
local function wishes_of(space, step)
  local found, wishes = space:survey(), {}
  local extents = large.extents_of(found)
  for i = #found.sizes, step.along and 1 or math.huge, -1 do
    local range = found.sizes[i]
    if step.along < range.high then
      -- A position costs nothing, and is best seen on plain values.
      local style = (range.is_extent or range.kind == "int") and step.style or PLAIN
      local most = MOST_WIDTH * math.max(step.along, 1 << 21)
      table.insert(wishes, { pins = { [range.key] = step.along }, range = range, style = style, most_elements = most })
    end
  end
  for i, range in ipairs(step.across and extents or {}) do
    local other = extents[i % #extents + 1]
    if (i < #extents or i > 2) and math.max(range.high, other.high) >= step.across[1] then
      local pins = large.spread({ range, other }, step.across[1] * step.across[2])
      if math.min(range.high, other.high) >= step.across[2] then
        pins = { [range.key] = step.across[2], [other.key] = step.across[1] }
      end
      table.insert(wishes, { pins = pins, range = other, style = step.style })
    end
  end
  if step.product and #extents > 1 then
    table.insert(wishes, { pins = large.spread(extents, step.product), range = extents[1], style = step.style })
  end
  for _, model in ipairs(step.models and not space.largest and space.op:get_rules().models or {}) do
    table.insert(wishes, large.wish_of_model(space.op, model))
  end
  return wishes
end

---An explicit `max`, and an option of a choice, are there to be reached, however large.
---@param climb opsh.Climb
---@param space opsh.Space
local function add_declared(climb, space)
  local found, wishes = space:survey(), {}
  for _, range in ipairs(found.ranges) do
    if range.kind == "choice" or range.high * 1.0 - range.low < MOST_CROSSINGS then
      for option = range.low, range.high do
        table.insert(wishes, { pins = { [range.key] = option }, range = range })
      end
    elseif range.high < draw.UNBOUNDED - range.step and not space.largest then
      table.insert(wishes, { pins = { [range.key] = range.high }, range = range, is_max = true })
    end
  end
  for _, option in ipairs(wishes) do
    local wish = seeded(climb, fields.merge(option, { style = INTEGERS }))
    local sketch, range = large.grant(space, wish), option.range
    local is_beyond_small = not sketch
      or sketch.cost > small.most_cost(space) / 2
      or option.is_max and range.high > edges.SIZES[#edges.SIZES]
    if is_beyond_small and not add(climb, space, wish, true) and not space.largest then
      local what = option.is_max and ("the `max` of %d"):format(range.high) or "an option"
      table.insert(climb.agenda.untried, ("%s of %s, as too large"):format(what, large.label(range.key)))
    elseif is_beyond_small then
      add(climb, space, fields.merge(wish, { style = PLAIN }))
    end
  end
end

---@param space opsh.Space
---@param wanted table<string, integer> by name
---@return table wish
local function wish_of_sizes(space, wanted)
  local own, rules, pins = space.domains[1], {}, {}
  for name, size in pairs(wanted) do
    rules[name] = { min = size, max = size }
    pins[name] = not fields.index_of(shapes.names(own.shapes), name) and size or nil
  end
  return { pins = pins, extra = fields.merge(own, { sizes = rules }), wanted = wanted }
end

---The sweep's own `sizes`: each alone, and then together.
---@param sizes table<string, integer[]>
---@return table<string, integer>[] alone
---@return table<string, integer>[] together
local function cross(sizes)
  local alone, together, names = {}, { {} }, fields.sorted_keys(sizes)
  for _, name in ipairs(names) do
    local longer = {}
    for _, size in ipairs(sizes[name]) do
      table.insert(alone, { [name] = math.tointeger(size) })
      for i = 1, math.min(#together, math.max(MOST_CROSSINGS // #sizes[name], 1)) do
        table.insert(longer, fields.merge(together[i], alone[#alone]))
      end
    end
    together = longer
  end
  return alone, #names > 1 and together or {}
end

---@param climb opsh.Climb
---@param space opsh.Space
local function add_requested(climb, space)
  local alone, together = cross(climb.agenda.subject.sizes)
  for _, wanted in ipairs(alone) do
    local name, size = next(wanted)
    local wish = seeded(climb, wish_of_sizes(space, wanted))
    local sketch = add(climb, space, fields.merge(wish, { style = INTEGERS }), true)
    local is_known = fields.index_of(shapes.names(space.domains[1].shapes, space.domains[1].common), name)
    if not sketch or not is_known and sketch.recipe.draws[name] ~= size then
      table.insert(climb.agenda.unmet, ("no %s case could be drawn with %s = %d"):format(space.dtype, name, size))
    else
      add(climb, space, fields.merge(wish, { style = PLAIN }), true)
    end
  end
  for _, wanted in ipairs(together) do
    add(climb, space, seeded(climb, fields.merge(wish_of_sizes(space, wanted), { style = INTEGERS })), true)
  end
end

---A case with at least this many elements in its first input, if the generator draws one.
---@param space opsh.Space
---@param count integer
---@return opsh.Sketch?
function large.holding(space, count)
  local extents = large.extents_of(space:survey())
  for _, pins in ipairs { extents[1] and { [extents[1].key] = count }, large.spread(extents, count) } do
    local sketch = large.grant(space, { seed = "holding", scale = "one", pins = pins, range = extents[1] })
    if sketch and steer.fits(sketch) and fill.count(sketch.shapes[space.op.inputs[1].name]) >= count then
      return sketch
    end
  end
end

---Every value of a 16-bit or 8-bit input, and every pair of two 8-bit ones.
---@param agenda opsh.Agenda
---@param space opsh.Space
local function add_all_codes(agenda, space)
  local size, inputs = values.DTYPES[space.dtype].size, space:survey().usual.tensor_count
  local is_wanted = space.dtype ~= "bool" and (size == 2 and inputs == 1 or size == 1 and inputs <= 2)
  local sketch = is_wanted and not space.largest and large.holding(space, ALL_CODES)
  if sketch and sketch.cost < MOST_NAMED_COST then
    agenda:add { agenda:recipe_of(sketch, { first_code = 0 }) }
  end
end

---@param climb opsh.Climb
---@param space opsh.Space
---@param wish table that pins one size
---@return boolean whether the size can be stretched that far
local function add_stretched(climb, space, wish)
  local agenda, range = climb.agenda, wish.range
  local piece, size = STRETCHED_PIECE * range.step, wish.pins[range.key]
  local order = { range = range, piece = piece, size = size, seed = seeded(climb, wish).seed }
  local short, long = require("opsh.search.stretch").plan(agenda.subject, space, order)
  if not (short and long) or long.elements > space.MOST_ELEMENTS then
    return false
  end
  local recipe = agenda:recipe_of(short, { has_gradient = false })
  recipe.elements, recipe.cost = long.elements, recipe.cost + costs.of_running(long)
  if recipe.cost > climb.budget - agenda.spent then
    agenda:leave_out(agenda.NO_TIME)
  else
    agenda:add { recipe }
  end
  return true
end

---How the report names a draw.
---@param key string
---@return string
function large.label(key)
  local kind, line, count = key:match "^(%a+) at (%d+) ?#?(%d*)$"
  if kind then
    local call = "g:" .. (kind == "choice" and "choose" or kind)
    return count == "" and ("the %s at line %s"):format(call, line)
      or ("%s number %s at line %s"):format(call, count, line)
  end
  local slot, back = key:match "^(%S+) (%-%d+)$"
  return slot and ("axis %s of %s"):format(back, slot) or key
end

---Adds the cases that are asked for by name, whatever they cost.
---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@param budget number up to which one keeps its gradient
function large.add_named(agenda, spaces, budget)
  local climb = { agenda = agenda, budget = budget, turn = 0 }
  for _, space in ipairs(spaces) do
    add_requested(climb, space)
    add_declared(climb, space)
    add_all_codes(agenda, space)
  end
end

---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@param budget number half of what the agenda has spent counts against it
function large.add_steps(agenda, spaces, budget)
  local climb = { agenda = agenda, budget = budget + agenda.spent / 2, turn = #agenda.runs }
  for number, step in ipairs(STEPS) do
    -- The first steps are cheap enough for every dtype. After them the dtypes take turns.
    for i, space in ipairs(spaces) do
      for j, wish in ipairs(wishes_of(space, step)) do
        local is_its_turn = number <= 2 or (number + j) % #spaces + 1 == i
        local may_stretch = step.is_stretched and wish.range.is_extent
        if is_its_turn and not (may_stretch and add_stretched(climb, space, wish)) then
          add(climb, space, seeded(climb, wish))
        end
      end
    end
  end
end

return large
