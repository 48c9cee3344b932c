-- `g`, from which a generator draws one case.
--
-- Structure and values come from separate streams, so the same structure can be drawn again with other values.

local edges = require "opsh.search.edges"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local ties = require "opsh.search.ties"
local values = require "opsh.values"

local draw = {}

---Raised when a case outgrows its budget; the sweep then does without it.
draw.TOO_LARGE = {}

---@class opsh.Draw
---@field dtype string the dtype under test
---@field structure opsh.Random for sizes and attributes
---@field random opsh.Random for elements
---@field style integer 1 is plain
---@field sizes? fun(position: integer, low: integer, high: integer): integer? steers `size`
---@field budget number elements left
---@field ranges integer[][] of each `size` so far
---@field product integer of the sizes so far
---@field others? integer the product of the sizes that a steered sweep left free
---@field previous? opsh.Tensor
local Draw = {}
Draw.__index = Draw

local LARGEST_SIZE, USUAL_PRODUCT = 5000, 6000
local SIZE_FIELDS = { min = "number", max = "number" }
local TENSOR_FIELDS = { min = "number", max = "number", special = "boolean", dtype = "string" }

---@param dtype string
---@param seed string
---@param style integer
---@return opsh.Draw
function draw.new(dtype, seed, style)
  local structure, random = tensors.random(seed), tensors.random(seed .. " " .. style)
  local g = { dtype = dtype, structure = structure, random = random, style = style, budget = math.huge }
  g.ranges, g.product = {}, 1
  return setmetatable(g, Draw)
end

---Both ends are included, and favoured.
---@param low integer
---@param high integer
---@return integer
function Draw:int(low, high)
  local chance, any = self.structure:uniform(), self.structure:int(low, high)
  return math.tointeger(chance < 0.12 and low or chance > 0.88 and high or any) --[[@as integer]]
end

---@generic T
---@param list T[]
---@return T
function Draw:choose(list)
  if type(list) ~= "table" or #list == 0 then
    source.raise(nil, "g:choose takes a list of at least one choice")
  end
  return list[self.structure:int(1, #list)]
end

---@param range? { min?: integer, max?: integer }
---@return integer
function Draw:size(range)
  fields.check(range or {}, SIZE_FIELDS, "g:size")
  local low = math.tointeger(range and range.min or 0)
  local high = math.tointeger(range and range.max or math.max(LARGEST_SIZE, (low or 0) + 64))
  if not (low and high and 0 <= low and low <= high) then
    source.raise(nil, "g:size needs whole numbers with 0 <= min <= max")
  end
  ---@cast low integer
  ---@cast high integer
  table.insert(self.ranges, { low, high })
  local size = self.sizes and self.sizes(#self.ranges, low, high)
  if not size then
    local affordable = edges.between(low, math.min(high, USUAL_PRODUCT // self.product, self:choose { 9, 40, 300 }))
    size = #affordable > 0 and self:choose(affordable) or low
  end
  size = math.max(low, math.min(size, high))
  self.product = self.product * math.max(size, 1)
  return size
end

---@param shape integer[]
---@param dtype string
---@param options table
---@return opsh.Tensor
function Draw:integers(shape, dtype, options)
  local info, random = values.DTYPES[dtype], self.random
  if dtype == "bool" then
    return random:rand(shape):lt(({ 0.5, 0.05, 0.95, 0, 1 })[(self.style - 1) % 5 + 1])
  elseif not (options.min or options.max) and self.style % 3 ~= 2 then
    return self.style % 3 == 1 and random:bits(shape, dtype)
      or ties.gather(ties.pool(dtype), ties.pick(random, shape, ties.pool(dtype)))
  end
  local low = math.ceil(math.max(options.min or info.min, info.min))
  local high = math.floor(math.min(options.max or info.max, info.max, math.maxinteger - 1))
  if shape[1] and tensors.empty(shape, "bool"):numel() == 0 then
    return tensors.zeros(shape, dtype)
  elseif self.style % 3 == 2 then
    -- A few small values, for ties.
    local centre = math.max(low, math.min(0, high))
    low, high = math.max(low, centre - 3), math.min(high, centre + 3)
  end
  local drawn, chance = random:randint(low, high + 1, shape, dtype), random:rand(shape)
  return tensors.where(
    chance:lt(0.05),
    tensors.full({}, low, dtype),
    tensors.where(chance:gt(0.95), tensors.full({}, high, dtype), drawn)
  )
end

---A later tensor may take another style, or lie close to the one before it, where differences cancel.
---@param shape integer[]
---@param dtype string
---@return opsh.Tensor float64
function Draw:reals(shape, dtype)
  local random, previous, style = self.random, self.previous, (self.style - 1) % #floats.STYLES + 1
  local chance = previous and self.style > 1 and random:uniform() or 1
  if previous and chance < 0.25 and values.shape_text(previous:shape()) == values.shape_text(shape) then
    local closeness = values.DTYPES[dtype].unit ^ 0.5
    return previous * (1 + tensors.where(random:rand(shape):lt(0.3), 0, random:randn(shape) * closeness))
  elseif chance < 0.5 then
    style = random:uniform() < 0.5 and 1 or random:int(1, #floats.STYLES)
  end
  return floats.STYLES[style](random, shape, dtype)
end

---@param drawn opsh.Tensor
---@param options table
---@return opsh.Tensor
function Draw:with_specials(drawn, options)
  local random, shape, specials = self.random, drawn:shape(), {}
  for _, value in ipairs(floats.specials(drawn:dtype())) do
    local is_outside = value < (options.min or -math.huge) or value > (options.max or math.huge)
    specials[#specials + 1] = not is_outside and value or nil
  end
  -- Often just one kind, and few, so that a NaN does not drown everything else in its row.
  local pool =
    tensors.construct(nil, random:uniform() < 0.6 and { specials[random:int(1, #specials)] } or specials, drawn:dtype())
  local share = random:uniform() < 0.5 and 0.2 or 0.5 / math.max(shape[#shape] or 1, 1)
  return tensors.where(random:rand(shape):lt(share), ties.gather(pool, random:randint(0, pool:numel(), shape)), drawn)
end

---@param shape integer[]
---@param options? { min?: number, max?: number, special?: boolean, dtype?: string }
---@return opsh.Tensor
function Draw:tensor(shape, options)
  options = options or {}
  fields.check(options, TENSOR_FIELDS, "g:tensor")
  local dtype, count = options.dtype or self.dtype, 1.0
  fields.check_word(dtype, tensors.dtypes, "dtype")
  shape = type(shape) == "table" and shape or { shape }
  for _, size in ipairs(shape) do
    count = count * size
  end
  self.budget = self.budget - count
  if self.budget < 0 then
    error(draw.TOO_LARGE)
  elseif count > 0 and options.min and options.max and not (options.min <= options.max) then
    source.raise(nil, "g:tensor needs min <= max, got %s and %s", options.min, options.max)
  elseif values.DTYPES[dtype].kind ~= "float" then
    return self:integers(shape, dtype, options)
  end
  self.previous = self:reals(shape, dtype)
  local drawn = floats.confine(self.previous, self.random, options.min, options.max, dtype)
  return options.special and self.style > 1 and self.random:uniform() < 0.6 and self:with_specials(drawn, options)
    or drawn
end

---Gives a tensor one level of LoD, with sequences of random lengths.
---@param rows opsh.Tensor
---@return opsh.Tensor
function Draw:with_sequences(rows)
  local cut = self:int(0, rows:size(0))
  return rows:with_lengths { { cut, 0, rows:size(0) - cut } }
end

---@param rank integer
---@param choices integer[]
---@return integer[]
function Draw:shape(rank, choices)
  local shape = {}
  for axis = 1, rank do
    shape[axis] = self:choose(choices)
  end
  return shape
end

return draw
