-- The elements of one drawn tensor, in a style, within the options that the generator gave.

local domain = require "opsh.op.domain"
local floats = require "opsh.search.floats"
local masks = require "opsh.search.masks"
local tensors = require "opsh.core.tensor"
local ties = require "opsh.search.ties"
local values = require "opsh.values"

local fill = {}

---@class opsh.TensorOptions
---@field min? number
---@field max? number
---@field special? boolean|number[] true for all the special values, or those wanted; false for no subnormal either
---@field dtype? string
---@field map? fun(drawn: opsh.Tensor): opsh.Tensor gives the values their structure, and keeps the shape

---@class opsh.Filling
---@field random opsh.Random
---@field style integer
---@field special? boolean|"mixed" whether to use the special values that the options allow, by default sometimes;
---"mixed" scatters all kinds at once
---@field previous? opsh.Tensor the floating tensor drawn before this one

---A longer tensor repeats a block of this many elements. The number is prime, so no wrong offset hides in it.
local PERIOD = 65521
local SPECIAL_CHANCE = 0.35

---@param shape integer[]
---@param least? integer what a smaller size counts as
---@return number
function fill.count(shape, least)
  local count = 1.0
  for _, size in ipairs(shape) do
    count = count * math.max(size, least or 0)
  end
  return count
end

---@param block opsh.Tensor of PERIOD elements
---@param shape integer[]
---@return opsh.Tensor
local function repeated(block, shape)
  local count, parts = math.tointeger(fill.count(shape)), {}
  for i = 1, count // PERIOD do
    parts[i] = block
  end
  table.insert(parts, block:slice(0, 0, count % PERIOD))
  return tensors.concat(parts, 0):reshape(shape)
end

---@param filling opsh.Filling
---@param shape integer[]
---@return opsh.Tensor
local function booleans(filling, shape)
  local random = filling.random
  local mask = masks.draw(random, shape, filling.style == floats.PLAIN and random:uniform() < 0.5 and masks.half or nil)
  -- Either value may be the one that masks.
  return random:uniform() < 0.5 and mask or mask:eq(false)
end

---@param dtype string
---@param options opsh.TensorOptions
---@return integer low
---@return integer high
local function integer_range(dtype, options)
  local info = values.DTYPES[dtype]
  return math.ceil(math.max(options.min or info.min, info.min)),
    math.floor(math.min(options.max or info.max, info.max, math.maxinteger - 1))
end

---Indices and labels: anywhere with both ends favoured, a few that tie, or one value in runs and rows.
---@param filling opsh.Filling
---@param shape integer[]
---@param dtype string
---@param options opsh.TensorOptions
---@return opsh.Tensor
local function integers(filling, shape, dtype, options)
  local random, style = filling.random, filling.style
  if not (options.min or options.max) and style % 3 ~= 2 then
    return style % 3 == 1 and random:bits(shape, dtype)
      or ties.gather(ties.pool(dtype), ties.pick(random, shape, ties.pool(dtype)))
  end
  local low, high = integer_range(dtype, options)
  local is_sharp = style >= floats.INTEGERS
  if style % 3 == 2 and not is_sharp then
    local centre = math.max(low, math.min(0, high))
    low, high = math.max(low, centre - 3), math.min(high, centre + 3)
  end
  local drawn, chance = random:randint(low, high + 1, shape, dtype), random:randint(0, 20, shape, "uint8")
  drawn = tensors.where(chance:eq(0), tensors.full({}, low, dtype), drawn)
  drawn = tensors.where(chance:ge(is_sharp and 14 or 19), tensors.full({}, high, dtype), drawn)
  if style ~= floats.PLAIN and not is_sharp and random:uniform() < 0.5 then
    local value = ({ low, low, high, random:int(low, high) })[random:int(1, 4)]
    local kind = random:uniform() < 0.25 and masks.all or nil
    drawn = tensors.where(masks.draw(random, shape, kind), tensors.full({}, value, dtype), drawn)
  end
  return drawn
end

---A later tensor may take another style, or lie close to the one before it, where differences cancel.
---@param filling opsh.Filling
---@param shape integer[]
---@param dtype string
---@return opsh.Tensor float64
local function reals(filling, shape, dtype)
  local random, previous, style = filling.random, filling.previous, filling.style
  local may_differ = previous and style ~= floats.PLAIN and style < floats.INTEGERS
  local chance = may_differ and random:uniform() or 1
  if previous and chance < 0.25 and values.same_shape(previous:shape(), shape) then
    local closeness = values.DTYPES[dtype].unit ^ 0.5
    return previous:to "float64" * (1 + tensors.where(random:rand(shape):lt(0.3), 0, random:randn(shape) * closeness))
  elseif chance < 0.5 then
    style = random:uniform() < 0.5 and floats.PLAIN or random:int(1, floats.LAST_MODERATE)
  end
  return floats.STYLES[style](random, shape, dtype)
end

---The same styles at a fraction of the cost: a block is drawn and confined once, and repeated.
---@param filling opsh.Filling
---@param shape integer[]
---@param confined fun(wide: opsh.Tensor): opsh.Tensor
---@return opsh.Tensor
local function many_reals(filling, shape, confined)
  local random, style = filling.random, filling.style
  if style == floats.INTEGERS then
    return repeated(confined(floats.integers(random, { PERIOD }, fill.count(shape))), shape)
  end
  local plain = repeated(confined(random:randn { PERIOD }), shape)
  if style == floats.PLAIN then
    return plain
  end
  local between = confined(tensors.full({}, style == floats.PEAKS and floats.BETWEEN_PEAKS or 0))
  return tensors.where(masks.landmarks(shape), plain, between)
end

---@param random opsh.Random
---@param drawn opsh.Tensor
---@param options opsh.TensorOptions
---@param is_mixed boolean
---@return opsh.Tensor
local function with_specials(random, drawn, options, is_mixed)
  local shape, dtype, allowed = drawn:shape(), drawn:dtype(), {}
  local listed = type(options.special) == "table" and options.special or floats.specials(dtype)
  for i, value in
    ipairs(listed --[[@as number[] ]])
  do
    if not (value < (options.min or -math.huge) or value > (options.max or math.huge)) then
      -- NaN and the infinities come first, and break the most.
      for _ = 1, i <= 3 and 4 or 1 do
        table.insert(allowed, value)
      end
    end
  end
  if #allowed == 0 then
    return drawn
  end
  -- Often just one kind, so that a NaN does not hide everything else in its row.
  local chosen = not is_mixed and random:uniform() < 0.75 and { allowed[random:int(1, #allowed)] } or allowed
  local pool = tensors.rounded(tensors.construct(nil, chosen, "float64"), dtype)
  local specials = #chosen == 1 and pool:reshape {} or ties.gather(pool, random:randint(0, #chosen, shape))
  return tensors.where(masks.draw(random, shape, is_mixed and masks.some or nil), specials, drawn)
end

---Replaces the values that the options exclude, and keeps the others.
---@param random opsh.Random
---@param drawn opsh.Tensor
---@param options opsh.TensorOptions
---@return opsh.Tensor
function fill.confine(random, drawn, options)
  local dtype, shape = drawn:dtype(), drawn:shape()
  if drawn:numel() == 0 or dtype == "bool" then
    return drawn
  elseif not values.is_float(drawn) then
    local low, high = integer_range(dtype, options)
    local inside = drawn:clamp(tensors.full({}, low, dtype), tensors.full({}, math.max(low, high), dtype))
    return tensors.where(inside:eq(drawn), drawn, random:randint(low, math.max(low, high) + 1, shape, dtype))
  end
  local wide = drawn:to "float64"
  if options.min or options.max then
    local inside = floats.confine(tensors.where(wide:isfinite(), wide, 1), random, options.min, options.max, dtype)
    local is_outside = tensors.where(wide:lt(options.min or -math.huge), true, wide:gt(options.max or math.huge))
    drawn = tensors.where(is_outside, inside, drawn)
  end
  if options.special == false then
    local tiny = values.DTYPES[dtype].tiny
    local low, high = options.min or -math.huge, options.max or math.huge
    local plain = low > 0 and math.max(low, tiny) or high < 0 and math.min(high, -tiny)
    local stand_in = plain
      and floats.confine(tensors.full({}, plain), random, low > 0 and plain or nil, low <= 0 and plain or nil, dtype)
    drawn = tensors.where(domain.is_special(drawn), stand_in or tensors.zeros({}, dtype), drawn)
  end
  return drawn
end

---Consecutive bit patterns, as far as the options allow them. The second tensor of bytes counts the first one's
---carries, so that every pair occurs.
---@param random opsh.Random
---@param shape integer[]
---@param dtype string
---@param options opsh.TensorOptions
---@param first integer
---@param number integer of the tensor in its case
---@return opsh.Tensor
function fill.codes(random, shape, dtype, options, first, number)
  local bits = 8 * values.DTYPES[dtype].size
  local counted = tensors.arange(math.tointeger(fill.count(shape)) --[[@as integer]], "int64") + first
  local codes = (number == 2 and bits == 8 and counted >> 8 or counted) & (1 << bits) - 1
  local drawn = codes:to("uint" .. bits):view(dtype):reshape(shape)
  if values.is_float(drawn) and options.special ~= true then
    drawn = tensors.where(drawn:isfinite(), drawn, tensors.ones({}, dtype))
  end
  return fill.confine(random, drawn, options)
end

---@param filling opsh.Filling
---@param shape integer[]
---@param dtype string
---@param options opsh.TensorOptions
---@return opsh.Tensor
function fill.tensor(filling, shape, dtype, options)
  local random, style, count = filling.random, filling.style, fill.count(shape)
  local is_repeated = count > 2 * PERIOD
    and (style == floats.PLAIN or style >= floats.INTEGERS and style ~= floats.LEVELS)
  if count == 0 then
    return tensors.zeros(shape, dtype)
  elseif dtype == "bool" then
    return booleans(filling, shape)
  elseif values.DTYPES[dtype].kind ~= "float" then
    return is_repeated and repeated(integers(filling, { PERIOD }, dtype, options), shape)
      or integers(filling, shape, dtype, options)
  end
  local function confined(wide)
    return floats.confine(wide, random, options.min, options.max, dtype, style == floats.NEAR_ONE)
  end
  local drawn = is_repeated and many_reals(filling, shape, confined) or confined(reals(filling, shape, dtype))
  if (style == floats.SPARSE or style == floats.PEAKS) and not filling.previous then
    drawn = floats.with_extremes_last(drawn, confined)
  end
  filling.previous = drawn
  if options.special == false and not is_repeated then
    return fill.confine(random, drawn, { min = options.min, max = options.max, special = false })
  end
  local is_wanted = filling.special
  if is_wanted == nil then
    is_wanted = style ~= floats.PLAIN and style < floats.INTEGERS and random:uniform() < SPECIAL_CHANCE
  elseif is_wanted == true then
    -- Each input also meets the special values of another while it has none of its own.
    is_wanted = random:uniform() < 0.75
  end
  return options.special and is_wanted and with_specials(random, drawn, options, is_wanted == "mixed") or drawn
end

return fill
