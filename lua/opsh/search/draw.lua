-- `g`, from which a generator draws one case.
--
-- A case is a recipe: the value of each of the generator's draws, and a style and a seed for its elements. A draw is
-- known by its name, or else by its line and how often that line has drawn. Whatever the recipe says is first brought
-- into the range that the generator asks for, and a draw that it does not mention is made afresh. So every recipe,
-- however it was edited, gives a case that the generator could have drawn.

local edges = require "opsh.search.edges"
local fields = require "opsh.fields"
local fill = require "opsh.search.fill"
local shapes = require "opsh.op.shapes"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local draw = {}

---Raised when a case outgrows its limit.
draw.TOO_LARGE = {}
---The highest size of a `g:size` that has no `max`.
draw.UNBOUNDED = 1 << 40
---The search tries up to this many values of a draw one by one.
draw.MOST_OPTIONS = 16

---Plain data, from which the same case is drawn again in any process.
---@class opsh.Recipe
---@field dtype string
---@field draws table<string, integer>
---@field seed string
---@field style integer
---@field special? boolean|"mixed"
---@field varied? integer the number of the one tensor that gets other values
---@field forced? opsh.Attrs attributes that take the place of the generator's
---@field scale? string how sizes are drawn afresh: a key of edges.SCALES
---@field example? integer the number of a built-in operator's example, in place of its generator
---@field is_backward? boolean the example is one of the gradient operator's
---@field first_code? integer its tensors count through the bit patterns of their dtype from this one
---@field stretch? opsh.Stretch the kernel gets a longer case
---@field hides_unread? boolean inputs that the reference does not read hold NaN
---@field has_gradient? boolean
---@field is_brief? boolean
---@field elements? number of its inputs and outputs
---@field cost? number the estimated work of checking it

---One draw, as it was made.
---@class opsh.Drawn
---@field key string
---@field kind "size"|"int"|"choice"
---@field low integer
---@field high integer
---@field step integer
---@field value integer
---@field likely? (integer|false)[] what a fresh size is picked from; false stands for any

---@class opsh.DrawSetting
---@field op opsh.Operator
---@field fixed { shapes: opsh.Patterns, attrs: opsh.Attrs } by the kernel and the sweep
---@field ranges? table<string, opsh.Drawn> narrower ones, for fresh draws
---@field most_elements? number
---@field stand_in? fun(shape: integer[], dtype: string): any what to give in place of a tensor, if anything
---@field reuse? fun(number: integer, shape: integer[], dtype: string): opsh.Tensor? elements from an earlier case

---@class opsh.Draw
---@field dtype string the dtype under test
---@field style integer 1 is plain
---@field random opsh.Random for elements that a generator makes by itself
---@field recipe opsh.Recipe
---@field setting opsh.DrawSetting
---@field structure opsh.Random for fresh draws
---@field drawn opsh.Drawn[]
---@field tensors any[] as they were drawn
---@field options table<any, opsh.TensorOptions> by tensor
---@field counts table<string, integer> by line or name
---@field first_sites table<function, string> by helper of the generator, the line of its first draw
---@field product number of the sizes so far
---@field elements number so far
---@field previous? opsh.Tensor
local Draw = {}
Draw.__index = Draw

local USUAL_MOST_RANK = 4
---No shape may hold more, even that of a stand-in.
local MOST_SKETCHED_ELEMENTS = 2 ^ 48
local NO_OPTIONS = {}

---@param recipe opsh.Recipe
---@param setting opsh.DrawSetting
---@return opsh.Draw
function draw.new(recipe, setting)
  return setmetatable({
    dtype = recipe.dtype,
    style = recipe.style,
    random = tensors.random(recipe.seed .. " " .. recipe.style),
    structure = tensors.random(recipe.seed),
    recipe = recipe,
    setting = setting,
    drawn = {},
    tensors = {},
    options = {},
    counts = {},
    first_sites = {},
    product = 1.0,
    elements = 0.0,
  }, Draw)
end

---The nearest value of a range, looking upwards first.
---@param range { low: integer, high: integer, step: integer }
---@param value integer
---@return integer
function draw.snap(range, value)
  local step = range.step
  return math.max(range.low, math.min(step > 1 and (value + step - 1) // step * step or value, range.high))
end

---@param range opsh.Drawn
---@return boolean whether it is a size, or an integer with too many values to list
function draw.is_wide(range)
  return range.kind == "size" or range.kind == "int" and range.high * 1.0 - range.low >= draw.MOST_OPTIONS
end

---A draw that a helper makes only sometimes is numbered by the call of that helper. Otherwise its absence would
---renumber the later ones, and one change to a recipe would bring others.
---@param g opsh.Draw
---@param kind string
---@param name? string
---@return string
local function key_of(g, kind, name)
  local caller = not name and debug.getinfo(3, "lf") or { currentline = 0 }
  local site = name or kind .. " at " .. caller.currentline
  local count = (g.counts[site] or 0) + 1
  if caller.func and caller.func ~= g.setting.op:get_rules().generate then
    g.first_sites[caller.func] = g.first_sites[caller.func] or site
    count = math.max(count, g.counts[g.first_sites[caller.func]] or 0)
  end
  g.counts[site] = count
  return count == 1 and site or site .. " #" .. count
end

---@param g opsh.Draw
---@param range opsh.Drawn without its value
---@param fresh fun(g: opsh.Draw, range: opsh.Drawn): integer
---@return integer
local function record(g, range, fresh)
  range.value = draw.snap(range, g.recipe.draws[range.key] or fresh(g, range))
  table.insert(g.drawn, range)
  return range.value
end

---@param g opsh.Draw
---@param range opsh.Drawn
---@return integer
local function fresh_int(g, range)
  local chance, any = g.structure:uniform(), g.structure:int(range.low, range.high)
  return (chance < 0.12 or g.recipe.scale == "least") and range.low or chance > 0.88 and range.high or any
end

---@param g opsh.Draw
---@param range opsh.Drawn
---@return integer
local function fresh_choice(g, range)
  return g.structure:int(range.low, range.high)
end

---@param g opsh.Draw
---@param range opsh.Drawn
---@return integer
local function fresh_size(g, range)
  local known = g.setting.ranges and g.setting.ranges[range.key] or range
  local low, high, step = math.max(range.low, known.low), math.min(range.high, known.high), known.step
  local is_minimal = g.recipe.scale == "least" or g.recipe.scale == "one"
  local likely = range.likely and not is_minimal and range.likely[g.structure:int(1, #range.likely)]
  if likely and likely >= low and likely <= high and likely % step == 0 then
    return likely
  end
  local size = edges.pick(g.structure, g.recipe.scale or "small", g.product) * step
  if size < low then
    return low + math.max(size - step, 0)
  elseif size > high and low <= high then
    return low + g.structure:int(0, (high - low) // step) * step
  end
  return size
end

---@param g opsh.Draw
---@param key string
---@param count integer
---@return integer from 1 to count
local function choice(g, key, count)
  return record(g, { key = key, kind = "choice", low = 1, high = count, step = 1, value = 1 }, fresh_choice)
end

---Both ends are included, and favoured.
---@param low integer
---@param high integer
---@return integer
function Draw:int(low, high)
  local from, to = math.type(low) and math.tointeger(low), math.type(high) and math.tointeger(high)
  if not (from and to and from <= to) then
    source.raise(nil, "g:int needs whole numbers with low <= high, got %s and %s", low, high)
  end
  ---@cast from integer
  ---@cast to integer
  return record(
    self,
    { key = key_of(self, "int"), kind = "int", low = from, high = to, step = 1, value = 0 },
    fresh_int
  )
end

---@generic T
---@param list T[]
---@return T
function Draw:choose(list)
  if type(list) ~= "table" or #list == 0 then
    source.raise(nil, "g:choose takes a list of at least one choice")
  end
  return list[choice(self, key_of(self, "choice"), #list)]
end

---@param rule? { min?: integer, max?: integer, multiple?: integer, name?: string, likely?: (integer|false)[] }
---@return integer
function Draw:size(rule)
  rule = rule or NO_OPTIONS
  fields.check(rule, "SizeOptions", "g:size")
  local low, high, step = shapes.range(rule)
  if not low then
    source.raise(nil, "g:size needs whole numbers with 0 <= min <= max, and a `multiple` between them")
  end
  ---@cast low integer
  local range = { key = key_of(self, "size", rule.name), kind = "size", low = low, step = step }
  range.likely = rule.likely and #rule.likely > 0 and rule.likely or nil
  range.high = high or draw.UNBOUNDED // step * step
  local size = record(self, range, fresh_size)
  self.product = self.product * math.max(size, 1)
  return size
end

---Whether to give an optional input.
---@param slot string
---@return boolean
function Draw:has(slot)
  fields.check_word(slot, fields.names(self.setting.op.inputs), "input")
  local pattern = self.setting.fixed.shapes[slot]
  if pattern ~= nil then
    return pattern ~= false
  end
  return choice(self, key_of(self, "choice", slot), 2) == 2
end

---Whether the kernel's `shapes` list a slot.
---@param slot string
---@return boolean
function Draw:is_listed(slot)
  return self.setting.fixed.shapes[slot] and true or false
end

---An attribute's value: the one that the kernel or the sweep fixes, or else a fresh one.
---@param name string
---@param how? any[]|fun(): any its choices, or a function that draws it; by default its declared `choices`
---@return any
function Draw:attr(name, how)
  local attrs = self.setting.op.attrs
  fields.check_word(name, fields.names(attrs), "attribute")
  local attr, value = attrs[fields.index_of(fields.names(attrs), name)], self.setting.fixed.attrs[name]
  if value == nil then
    value = (self.recipe.forced or NO_OPTIONS)[name]
  end
  how = how or attr.choices or { attr.default }
  if value == nil and type(how) == "function" then
    return how()
  elseif value == nil then
    value = how[choice(self, key_of(self, "choice", name), math.max(#how, 1))]
  end
  return type(value) == "table" and fields.merge(value) or value
end

---@param slot string
---@param low integer
---@param high integer
---@return integer the rank that the kernel's `shapes` give the slot, if it is at least `low`; or else a fresh one
function Draw:rank(slot, low, high)
  local pattern = self.setting.fixed.shapes[slot]
  if pattern and pattern[1] ~= shapes.LEADING and #pattern >= low then
    return #pattern
  end
  local key = key_of(self, "choice", slot .. " rank")
  return record(self, { key = key, kind = "choice", low = low, high = high, step = 1, value = 0 }, fresh_choice)
end

---A shape of any rank. Its sizes are named from the last one, which is thus the same draw at every rank.
---@param slot string
---@param rule? { min_rank?: integer, max_rank?: integer, min?: integer, max?: integer }
---@return integer[]
function Draw:shape(slot, rule)
  rule = rule or NO_OPTIONS
  fields.check(rule, "ShapeOptions", "g:shape")
  local shape, rank = {}, self:rank(slot, rule.min_rank or 1, rule.max_rank or USUAL_MOST_RANK)
  for back = 1, rank do
    table.insert(shape, 1, self:size { min = rule.min, max = rule.max, name = slot .. " -" .. back })
  end
  return shape
end

---A shape that broadcasts to `shape`: often the same, or else with some axes 1 or leading ones missing.
---@param slot string
---@param shape integer[]
---@param least_rank? integer
---@return integer[]
function Draw:broadcast(slot, shape, least_rank)
  local pattern, own = self.setting.fixed.shapes[slot], {}
  local is_fixed = pattern and pattern[1] ~= shapes.LEADING
  if not is_fixed and choice(self, key_of(self, "choice", slot .. " broadcasts"), 2) == 1 then
    return fields.merge(shape)
  end
  local rank = math.min(self:rank(slot, least_rank or 0, #shape), #shape)
  for back = 1, rank do
    local is_one
    if is_fixed then
      ---@cast pattern table
      is_one = pattern[#pattern - back + 1] == 1
    else
      is_one = choice(self, key_of(self, "choice", slot .. " stretches -" .. back), 2) == 2
    end
    table.insert(own, 1, is_one and 1 or shape[#shape - back + 1])
  end
  return own
end

---@param g opsh.Draw
---@param shape integer[]
---@param dtype string
---@param options opsh.TensorOptions
---@return opsh.Tensor
local function elements(g, shape, dtype, options)
  local recipe, number = g.recipe, #g.tensors + 1
  -- Each tensor has a stream of its own, so it keeps its values when another draw changes.
  local seed = ("%s %d %d %s"):format(recipe.seed, recipe.style, number, recipe.varied == number)
  local random, reused = tensors.random(seed), g.setting.reuse and g.setting.reuse(number, shape, dtype)
  if reused then
    return fill.confine(random, reused, options)
  elseif recipe.first_code and dtype == recipe.dtype then
    return fill.codes(random, shape, dtype, options, recipe.first_code, number)
  end
  local filling = { random = random, style = recipe.style, special = recipe.special, previous = g.previous }
  local drawn = fill.tensor(filling, shape, dtype, options)
  g.previous = filling.previous
  return drawn
end

---@param shape integer[]
---@param options? opsh.TensorOptions
---@return opsh.Tensor
function Draw:tensor(shape, options)
  options = options or NO_OPTIONS
  fields.check(options, "DrawOptions", "g:tensor")
  local dtype, setting = options.dtype or self.dtype, self.setting
  if not values.DTYPES[dtype] then
    fields.check_word(dtype, tensors.dtypes, "dtype")
  end
  shape = type(shape) == "table" and shape or { shape }
  local count = fill.count(shape)
  if count > 0 and options.min and options.max and not (options.min <= options.max) then
    source.raise(nil, "g:tensor needs min <= max, got %s and %s", options.min, options.max)
  end
  if fill.count(shape, 1) > MOST_SKETCHED_ELEMENTS then
    error(draw.TOO_LARGE)
  end
  local drawn = setting.stand_in and setting.stand_in(shape, dtype)
  if not drawn then
    self.elements = self.elements + count
    if self.elements > (setting.most_elements or math.huge) then
      error(draw.TOO_LARGE)
    end
    drawn = elements(self, shape, dtype, options)
  end
  table.insert(self.tensors, drawn)
  if options.map and count > 0 and tensors.is_tensor(drawn) then
    drawn = options.map(drawn)
  end
  self.options[drawn] = options
  return drawn
end

---Gives a tensor one level of LoD, with sequences of random lengths.
---@param rows opsh.Tensor
---@return opsh.Tensor
function Draw:with_sequences(rows)
  local cut = self:int(0, rows:size(0))
  return rows:with_lengths { { cut, 0, rows:size(0) - cut } }
end

return draw
