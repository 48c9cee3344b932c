-- The small cases of a sweep: every size through its edges, every style of values, combinations of choices, and
-- calls that differ in one thing only.
--
-- Each family is a list of wishes, the most telling first. The family that has spent the least of its share goes next,
-- so a tight budget thins all of them evenly, and one that ends early leaves its share to the others.

local costs = require "opsh.search.cost"
local draw = require "opsh.search.draw"
local edges = require "opsh.search.edges"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"

local small = {}

---The sizes that a wish leaves free are lowered to stay within this many plain calls' cost, or for two blocked sizes
---the second. A case of more than the third is left to the large ones.
local USUAL_CALLS, BLOCKED_CALLS, MOST_CALLS = 4, 25, 100
local STYLE_SIZES, PATTERN_SIZES = { 6, 67, 19, 520 }, { 3, 9, 67, 2, 300, 19, 1100, 5 }
local TILED_SIZES, SHARP_SIZES = { 259, 67, 515, 33, 131, 1027 }, { 2062, 4103 }
local PATTERN_CASES, MOST_COMBINATIONS, RANDOM_CASES, SEQUENCES = 120, 1500, 80, 12
---Plain values, small integers with zeros and ties, and mostly zeros: a special value meets all three.
local PATTERN_STYLES = { floats.SPREAD, floats.TIES, floats.ZEROS }
local CORNER_SIZE, CORNER_FLAGS = 515, 3
local LONG_RUNS = {
  { size = 515, style = floats.NEAR_ONE },
  { size = 259, style = floats.NEAR_ONE },
  { size = 259, style = floats.EQUAL_RUN },
}

---@alias opsh.Family fun(found: opsh.Survey): opsh.Wish[]

---@param range opsh.Range
---@param value integer
---@param more? table
---@return opsh.Wish
local function pinning(range, value, more)
  return fields.merge({ pins = { [range.key] = value }, range = range }, more)
end

---@param list any[]
---@param number integer
---@return any
local function cyclic(list, number)
  return list[(number - 1) % #list + 1]
end

---The ends of a range and the edges between them. Where sizes come in steps, the count of steps has edges too.
---@param range opsh.Range
---@return integer[] in rising order
function small.edges_of(range)
  local found, list = { [range.low] = true, [draw.snap(range, range.low + 1)] = true }, {}
  if range.high <= edges.SIZES[#edges.SIZES] or range.kind == "int" then
    found[range.high], found[math.max(range.high - range.step, range.low)] = true, true
  end
  for _, size in ipairs(edges.SIZES) do
    found[draw.snap(range, size)] = true
    if size * range.step <= edges.SIZES[#edges.SIZES] or size <= 9 then
      found[draw.snap(range, size * range.step)] = true
    end
    if range.low > 18 and size <= 18 then
      found[draw.snap(range, range.low + size * range.step)] = true
    elseif range.low < 0 then
      found[draw.snap(range, -size)] = true
    end
  end
  for size in pairs(found) do
    table.insert(list, size)
  end
  table.sort(list)
  return list
end

---Every option of every choice, then every edge of every size, in an order that does not depend on the seed.
---@type opsh.Family
local function each_edge(found)
  local first, rest, wishes = {}, {}, {}
  for _, range in ipairs(found.choices) do
    for option = range.low, range.high do
      table.insert(first, pinning(range, option))
    end
  end
  for _, range in ipairs(found.sizes) do
    for i, size in ipairs(small.edges_of(range)) do
      table.insert((i <= 10 or size == range.high) and first or rest, pinning(range, size))
    end
  end
  for i, index in ipairs(tensors.random("edges"):permutation(#rest):totable()) do
    wishes[i] = rest[index + 1]
  end
  return table.move(wishes, 1, #wishes, #first + 1, first)
end

---@param found opsh.Survey
---@param number integer
---@param size integer
---@param more table
---@return opsh.Wish one that pins a size, the last one first
local function along_some_axis(found, number, size, more)
  local range = #found.sizes > 0 and found.sizes[#found.sizes - (number - 1) % #found.sizes]
  return range and pinning(range, size, more) or more
end

---@type opsh.Family
local function each_style(found)
  local wishes, axes = {}, math.max(#found.sizes, 1)
  for round = 1, math.max(#STYLE_SIZES, math.min(3 * axes, 12)) do
    local size = cyclic(STYLE_SIZES, round + (round - 1) // axes * (axes % 2 == 0 and 1 or 0))
    for style = 2, #floats.STYLES do
      table.insert(wishes, along_some_axis(found, round, size, { style = style, hides_unread = style % 3 == 0 }))
    end
  end
  return wishes
end

---Values that matter only along a whole axis: factors that keep a long product alive, and as many equal elements as
---wrap a count of 8 bits.
---@type opsh.Family
local function long_runs(found)
  local wishes = {}
  for _, run in ipairs(LONG_RUNS) do
    for number = 1, #found.sizes do
      table.insert(wishes, along_some_axis(found, number, run.size, { style = run.style, special = false }))
    end
  end
  return wishes
end

---Masks, indices and special values fall at random, so they need more cases than a style does.
---@type opsh.Family
local function patterns(found)
  local wishes, axes = {}, math.max(#found.sizes, 1)
  for i = 1, found.has_patterns and PATTERN_CASES * math.min(axes, 3) or 0 do
    local more = { style = cyclic(PATTERN_STYLES, i // 2), special = i % 7 == 1 and "mixed" or true }
    wishes[i] = along_some_axis(found, i, cyclic(PATTERN_SIZES, (i - 1) // axes + 1), more)
  end
  return wishes
end

---Several sizes past a block at once, for tiled and threaded paths.
---@type opsh.Family
local function blocks(found)
  local wishes, sizes = {}, found.sizes
  for _, size in ipairs(#sizes > 1 and { 0, 1, 4, 8, 9, 16, 17, 33, 64, 67 } or {}) do
    local all = {}
    for _, range in ipairs(sizes) do
      all[range.key] = size
    end
    table.insert(wishes, { draws = all, calls = BLOCKED_CALLS })
  end
  for round = 1, math.max(#edges.PAIRS, #TILED_SIZES) do
    for i, range in ipairs(sizes) do
      local pair, other = cyclic(edges.PAIRS, round + 5 * i), cyclic(sizes, i + 1 + round % math.max(#sizes - 1, 1))
      if other ~= range then
        table.insert(wishes, { pins = { [range.key] = pair[1], [other.key] = pair[2] }, calls = USUAL_CALLS })
      end
      if #sizes > 1 then
        table.insert(wishes, pinning(range, cyclic(TILED_SIZES, round), { scale = "ragged", calls = 2 * USUAL_CALLS }))
      end
      for style = floats.INTEGERS, SHARP_SIZES[round] and floats.LEVELS or 0 do
        table.insert(wishes, pinning(range, SHARP_SIZES[round], { style = style }))
      end
    end
  end
  return wishes
end

---The choices that a generator always makes, in every combination if there are few enough. Otherwise it walks through
---them in long strides, which repeats none and spreads evenly. Sizes are those that fast paths ask for, or near them.
---@type opsh.Family
local function combinations(found)
  local wishes, total = {}, 1
  for _, range in ipairs(found.choices) do
    total = math.min(total * (range.high - range.low + 1), 1 << 40)
  end
  local prime_stride = 2654435761
  for i = 1, math.min(total * 4 * #found.sizes, MOST_COMBINATIONS) do
    local number, draws = i * prime_stride % total, {}
    for _, range in ipairs(found.choices) do
      local options = range.high - range.low + 1
      draws[range.key], number = range.low + number % options, number // options
    end
    wishes[i] = { draws = draws, scale = cyclic({ "round", "mixed", "mixed" }, i + (i - 1) // total) }
  end
  return wishes
end

---The last options are usually the largest. With a long size beside them, they overflow a buffer of fixed size. Flags
---take their combinations in turn.
---@type opsh.Family
local function corners(found)
  local wishes, flags = {}, 0
  for _, range in ipairs(found.choices) do
    flags = flags + (range.high - range.low == 1 and 1 or 0)
  end
  for turn = 0, #found.choices > 0 and (1 << math.min(flags, CORNER_FLAGS)) - 1 or -1 do
    local draws, flag = {}, 0
    for _, range in ipairs(found.choices) do
      local is_flag = range.high - range.low == 1
      draws[range.key] = range.high - (is_flag and turn >> flag % CORNER_FLAGS & 1 or 0)
      flag = flag + (is_flag and 1 or 0)
    end
    for number = 1, #found.sizes do
      local more = { draws = draws, scale = "small", calls = BLOCKED_CALLS }
      table.insert(wishes, along_some_axis(found, number, CORNER_SIZE, more))
    end
  end
  return wishes
end

---@type opsh.Family
local function random(found)
  local wishes = {}
  for i = 1, RANDOM_CASES * math.min(#found.sizes, 3) + 4 do
    local style = i % 2 == 0 and i // 2 % #floats.STYLES + 1 or floats.PLAIN
    wishes[i] = { scale = cyclic({ "any", "round", "any", "mixed", "round" }, i), style = style }
  end
  return wishes
end

---@type opsh.Family
local function sequences(found)
  local wishes = {}
  for i = 1, SEQUENCES do
    wishes[i] = along_some_axis(found, i, cyclic({ 6, 8, 35, 128 }, i), { is_sequence = true, scale = "mixed" })
  end
  return wishes
end

---Each family's share of the budget, by purpose.
local FAMILIES = {
  { list = each_edge, usual = 34, seeds = 3, sanitized = 8 },
  { list = each_style, usual = 20, seeds = 2 },
  { list = long_runs, usual = 6 },
  { list = patterns, usual = 12, seeds = 2, sanitized = 1, blind = 2 },
  { list = blocks, usual = 14, seeds = 1, sanitized = 3 },
  { list = combinations, usual = 12, seeds = 3, sanitized = 3, blind = 12 },
  { list = corners, usual = 6, sanitized = 4 },
  { list = random, usual = 5, seeds = 1, sanitized = 1, blind = 4 },
  { list = sequences, usual = 3 },
}

---The same case with one choice changed, or two sizes swapped.
---@param sketch opsh.Sketch
---@param number integer selects among them
---@return table<string, integer>[] draws
local function neighbours(sketch, number)
  local sizes, list = {}, {}
  for i, drawn in ipairs(sketch.drawn) do
    if drawn.kind == "size" then
      table.insert(sizes, drawn)
    elseif drawn.low < drawn.high and (#sketch.drawn < 8 or (i + number) % 3 == 0) then
      table.insert(list, { [drawn.key] = drawn.value < drawn.high and drawn.value + 1 or drawn.low })
    end
  end
  for i, drawn in ipairs(sizes) do
    local other = cyclic(sizes, i + 1 + number % math.max(#sizes - 1, 1))
    table.insert(list, { [drawn.key] = other.value, [other.key] = drawn.value })
    if (i + number) % #sizes == 0 then
      table.insert(list, { [drawn.key] = drawn.value + drawn.step })
    end
  end
  return list
end

---Consecutive calls that differ in one thing only, which shows a result or a plan that is cached by too little.
---@param agenda opsh.Agenda
---@param space opsh.Space
---@param sketch opsh.Sketch
---@param number integer
---@return opsh.Recipe[]
local function sequence_from(agenda, space, sketch, number)
  local base = agenda:recipe_of(sketch)
  local run = { base }
  for varied = 1, math.min(sketch.tensor_count, 4) do
    table.move({ fields.merge(base, { varied = varied }), base }, 1, 2, #run + 1, run)
  end
  for _, changes in ipairs(neighbours(sketch, number)) do
    local other = space:sketch(fields.merge(sketch.recipe, { draws = fields.merge(sketch.recipe.draws, changes) }))
    local is_usable = other and steer.fits(other) and other.cost < 4 * sketch.cost and agenda:admits(space, other)
    if other and is_usable and steer.signature(other) ~= steer.signature(sketch) then
      table.move({ agenda:recipe_of(other), base }, 1, 2, #run + 1, run)
    end
  end
  return run
end

---A draw may only be made after certain choices, such as the fourth axis of a tensor of any rank.
---@param space opsh.Space
---@param wish opsh.Wish|{ range?: opsh.Range }
---@return opsh.Sketch?
function small.grant(space, wish)
  local sketch = steer.grant(space, wish)
  if sketch and wish.range and not sketch.recipe.draws[wish.range.key] then
    return steer.grant(space, fields.merge(wish, { draws = fields.merge(wish.range.context, wish.draws) }))
  end
  return sketch
end

---@param space opsh.Space
---@return number the cost of a plain call, or of the cheapest that the kernel takes
function small.unit_cost(space)
  return math.max(space.rates.call, space:survey().usual.cost)
end

---@param space opsh.Space
---@return number the highest cost of a small case
function small.most_cost(space)
  return math.max(MOST_CALLS * costs.USUAL.call, 2 * USUAL_CALLS * small.unit_cost(space))
end

---A small case with no empty axis, and few of length 1.
---@param agenda opsh.Agenda
---@param space opsh.Space
---@return opsh.Recipe
function small.plain_case(agenda, space)
  local draws = {}
  for i, range in ipairs(space:survey().sizes) do
    draws[range.key] = range.kind == "size" and (2 + i % 2) * range.step or nil
  end
  local sketch = steer.grant(space, { seed = "plain", draws = draws, most = 2 * small.unit_cost(space) })
  return agenda:recipe_of(sketch and steer.fits(sketch) and sketch or assert(space:survey().usual))
end

---@param agenda opsh.Agenda
---@param space opsh.Space
---@param wish table
---@param number integer
---@return number its cost
local function add_wish(agenda, space, wish, number)
  wish.most = (wish.calls or USUAL_CALLS) * small.unit_cost(space)
  local sketch = small.grant(space, wish)
  if not (agenda:admits(space, sketch) and sketch) then
    return 0
  elseif sketch.cost > small.most_cost(space) then
    agenda:leave_out(agenda.NO_TIME)
    return 0
  elseif wish.is_sequence then
    return agenda:add(sequence_from(agenda, space, sketch, number))
  end
  return agenda:is_new(sketch) and agenda:add { agenda:recipe_of(sketch, { hides_unread = wish.hides_unread }) } or 0
end

---@param agenda opsh.Agenda
---@param space opsh.Space
---@param budget number
---@param purpose "usual"|"seeds"|"sanitized"|"blind" the last is in place of a search that cannot see the kernel
function small.add(agenda, space, budget, purpose)
  local open, limit = {}, agenda.spent + budget
  for i, family in ipairs(FAMILIES) do
    if family[purpose] then
      local wishes, name = family.list(space:survey()), purpose .. i
      local is_promised = family.list == each_edge and purpose == "usual"
      -- The usual cases have the start of each list.
      local first = purpose == "blind" and #wishes // 3 + 1 or 1
      table.insert(
        open,
        { wishes = wishes, share = family[purpose], next = first, spent = 0, name = name, is_promised = is_promised }
      )
    end
  end
  while #open > 0 and agenda.spent < limit do
    local turn = 1
    for i, family in ipairs(open) do
      turn = family.spent / family.share < open[turn].spent / open[turn].share and i or turn
    end
    local family = open[turn]
    local wish = family.wishes[family.next]
    if wish then
      wish.seed = ("%s %s %s %d"):format(agenda.subject.seed, space.dtype, family.name, family.next)
      family.spent, family.next = family.spent + add_wish(agenda, space, wish, family.next), family.next + 1
    else
      table.remove(open, turn)
    end
  end
  for _, family in ipairs(open) do
    if family.is_promised and family.wishes[family.next] then
      agenda:leave_out(agenda.NO_TIME, #family.wishes - family.next + 1)
    end
  end
end

return small
