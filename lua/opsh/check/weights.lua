-- The gradients of the outputs, dOut, for which a gradient kernel is checked.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local weights = {}

---Loss scaling reaches the first, and a mean over a large batch the second.
weights.HUGE, weights.TINY = 2 ^ 24, 2 ^ -30
---Other scales are tried only if each input's largest element lies within this factor of 1. Beyond that, a product
---that a sound kernel forms on the way may leave its range.
local MODERATE = 2 ^ 12
---The nonzero elements of a sparse dOut, beside its first and its last.
local SPARSE_ELEMENTS = 6

---@class opsh.WeightStyle
---@field draw fun(random: opsh.Random, shape: integer[]): opsh.Tensor float64
---@field words? string for a failure
---@field is_scaled? boolean

---Sizes from 0.5 to 2 under random signs: no element can hide, and none cancels another by design.
---@param random opsh.Random
---@param shape integer[]
---@return opsh.Tensor
local function signed(random, shape)
  return require("opsh.differences.slopes").signed_random(random, shape)
end

---@param random opsh.Random
---@param shape integer[]
---@return opsh.Tensor
local function whole(random, shape)
  return signed(random, shape):round()
end

---@param factor number
---@return opsh.WeightStyle
local function scaled(factor)
  local function draw(random, shape)
    return signed(random, shape) * factor
  end
  return { draw = draw, words = ("of about %.0e"):format(factor), is_scaled = true }
end

---@type opsh.WeightStyle
weights.PLAIN = { draw = signed }
---Sums of small integers are exact, however long.
local WHOLE = { draw = whole }

---A long sum of few terms has a tight bound.
---@type opsh.WeightStyle
local SPARSE = {
  words = "that is 0 almost everywhere",
  draw = function(random, shape)
    local drawn = tensors.zeros(shape)
    local flat, last = drawn:reshape(-1), drawn:numel() - 1
    for i = 1, last >= 0 and SPARSE_ELEMENTS + 2 or 0 do
      flat:set(i == 1 and 0 or i == 2 and last or random:int(0, last), whole(random, {}):get())
    end
    return drawn
  end,
}

---Shows a kernel that adds terms and takes them away again, as a running total less a prefix.
---@type opsh.WeightStyle
local MIXED = {
  words = ("of about 1 in places and %.0e in others"):format(weights.HUGE),
  is_scaled = true,
  draw = function(random, shape)
    return signed(random, shape) * tensors.where(random:rand(shape):lt(0.3), weights.HUGE, 1)
  end,
}

local SCALED = { scaled(weights.HUGE), scaled(weights.TINY), MIXED }
---A sweep takes one of these for each case.
local ROTATION = { weights.PLAIN, SCALED[1], weights.PLAIN, SCALED[2], weights.PLAIN, MIXED, weights.PLAIN, SPARSE }

---@param call opsh.Call
---@return boolean
local function has_room_to_scale(call)
  for _, slots in ipairs { call.inputs, call.outputs } do
    for _, value in pairs(slots) do
      local info = values.DTYPES[tensors.is_tensor(value) and value:dtype() or "bool"]
      if info.kind == "float" and info.tiny > weights.TINY then
        return false
      end
    end
  end
  for _, input in pairs(call.inputs) do
    local is_float = tensors.is_tensor(input) and values.is_float(input) and input:numel() > 0
    local size = is_float and math.max(input:max(), -math.max(input:min(), -MODERATE * 2)) or 1
    if not (size <= MODERATE and size >= 1 / MODERATE) then
      return false
    end
  end
  return true
end

---@param call opsh.Call the forward one
---@param options opsh.GradientOptions
---@return opsh.WeightStyle[]
function weights.styles(call, options)
  local turn = require("opsh.core.check").digest(options.seed)
  if options.is_thorough then
    return has_room_to_scale(call) and { weights.PLAIN, table.unpack(SCALED) } or { weights.PLAIN }
  elseif options.is_sharp then
    return { turn % 3 == 0 and SPARSE or WHOLE }
  end
  local style = ROTATION[turn % #ROTATION + 1]
  return { (not style.is_scaled or has_room_to_scale(call)) and style or weights.PLAIN }
end

return weights
