-- The lines through an input along which differences are taken: one element, or a direction that moves them all.

local check = require "opsh.core.check"
local tensors = require "opsh.core.tensor"

local lines = {}

---@class opsh.Line
---@field move fun(offset: number) puts the inputs that far along the line
---@field scale number the size of what moves
---@field typical number the size of its neighbours
---@field is_dense boolean

---Elements smaller than this take their neighbours' scale.
local LEAST_SCALE = 2 ^ -1000

---@param input opsh.Tensor float64; the model reads it
---@return number
function lines.typical_size(input)
  local size = input:numel() > 0 and input:abs():mean() or 0
  return size > 0 and size < math.huge and size or 1
end

---@param input opsh.Tensor flat
---@param index integer
---@param typical number
---@return opsh.Line
function lines.along_element(input, index, typical)
  local value = input:get(index)
  local function move(offset)
    input:set(index, offset == 0 and value or value + offset)
  end
  local size = math.abs(value)
  return {
    move = move,
    scale = size > LEAST_SCALE and size < math.huge and size or typical,
    typical = typical,
    is_dense = false,
  }
end

---A direction that moves each element in proportion to its size, so that none leaves its domain.
---@param input opsh.Tensor flat
---@param signs opsh.Tensor of size about 1
---@param typical number
---@return opsh.Tensor
function lines.direction(input, signs, typical)
  local direction = tensors.where(input:isfinite(), tensors.where(input:eq(0), typical, input:abs()), 0) * signs
  -- With few bits, a step along it is exact.
  local short = tensors.rounded(direction, "bfloat16"):to "float64"
  return tensors.where((short - direction):abs():le(direction:abs() / 100), short, direction)
end

---A direction that moves equal elements alike, and zeros not at all. Along it, maxima and the like have no kinks.
---@param input opsh.Tensor flat
---@return opsh.Tensor
function lines.tied_direction(input)
  local direction = tensors.where(input:isfinite(), check.jitter(input, 1, 0) - input, 0)
  return lines.direction(direction, tensors.where(input:eq(0), 0, direction:sign()), 1)
end

---@param input opsh.Tensor flat
---@param direction opsh.Tensor
---@return opsh.Line
function lines.along_direction(input, direction)
  local origin = input:copy()
  local function move(offset)
    input:assign(offset == 0 and origin or origin + direction * offset)
  end
  return { move = move, scale = 1, typical = 1, is_dense = true }
end

return lines
