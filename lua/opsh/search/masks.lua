-- Which elements of a tensor are singled out, for a mask, a special value or a repeated index. Kernels work in blocks,
-- so what matters is whether a whole block, the start of a row or a whole row is affected, which scattering never does.

local tensors = require "opsh.core.tensor"

local masks = {}

---@alias opsh.MaskMaker fun(random: opsh.Random, rows: integer, width: integer): opsh.Tensor which broadcasts

local BLOCKS = { 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096 }

---@param random opsh.Random
---@param width integer
---@return integer the length of a block that fits the width at least once
local function block_within(random, width)
  local count = 1
  while BLOCKS[count + 1] and BLOCKS[count + 1] < width do
    count = count + 1
  end
  return BLOCKS[math.max(random:int(1, count), random:int(1, count))]
end

---@param width integer
---@return opsh.Tensor
local function columns(width)
  return tensors.arange(width, "int64")
end

---@param share number
---@return opsh.MaskMaker
local function scattered(share)
  return function(random, rows, width)
    return random:rand({ rows, width }, "float32"):lt(share)
  end
end

---About one element in every other row, so that a NaN leaves most results to be judged.
---@type opsh.MaskMaker
function masks.rare(random, rows, width)
  return columns(width):eq(random:randint(0, rows > 1 and 2 * width or width, { rows, 1 }))
end

---@type opsh.MaskMaker
function masks.prefix(random, rows, width)
  return columns(width):lt(random:randint(0, width + 1, { rows, 1 }))
end

---@type opsh.MaskMaker
function masks.suffix(random, rows, width)
  return columns(width):ge(random:randint(0, width + 1, { rows, 1 }))
end

---@type opsh.MaskMaker
function masks.all_but_the_end(random, rows, width)
  return columns(width):lt(width - random:randint(1, math.min(width, 8) + 1, { rows, 1 }))
end

---@type opsh.MaskMaker
function masks.all_but_one(random, rows, width)
  return columns(width):ne(random:randint(0, width, { rows, 1 }))
end

---@type opsh.MaskMaker
function masks.first(random, rows, width)
  return columns(width):eq(random:randint(-1, 2, { rows, 1 }):clamp(nil, 0))
end

---@type opsh.MaskMaker
function masks.last(random, rows, width)
  return columns(width):eq(width - random:randint(0, 3, { rows, 1 }):clamp(nil, 1))
end

---@type opsh.MaskMaker
function masks.blocks(random, rows, width)
  local block = block_within(random, width)
  local count = (width + block - 1) // block
  local chosen = random:rand({ rows, count, 1 }):lt(0.5)
  return chosen:broadcast_to({ rows, count, block }):reshape({ rows, count * block }):slice(1, 0, width)
end

---@type opsh.MaskMaker
function masks.rows(random, rows)
  return random:rand({ rows, 1 }):lt(0.4)
end

---@type opsh.MaskMaker
function masks.triangle(random, rows, width)
  return columns(width):gt(columns(rows):reshape { rows, 1 } + random:int(0, 1) * (width - rows))
end

---@type opsh.MaskMaker
function masks.all()
  return tensors.full({}, true, "bool")
end

masks.half, masks.some = scattered(0.5), scattered(0.2)

---@type opsh.MaskMaker[]
masks.KINDS = {
  masks.rare,
  masks.some,
  masks.prefix,
  masks.all_but_the_end,
  masks.first,
  masks.blocks,
  masks.rows,
  masks.rare,
  masks.last,
  masks.suffix,
  masks.all_but_one,
  masks.triangle,
  masks.all,
}

---@param random opsh.Random
---@param shape integer[] not empty
---@param kind? opsh.MaskMaker by default any
---@return opsh.Tensor mask of that shape
function masks.draw(random, shape, kind)
  local rows, width = 1, shape[#shape] or 1
  for axis = 1, #shape - 1 do
    rows = rows * shape[axis]
  end
  kind = kind or masks.KINDS[random:int(1, #masks.KINDS)]
  return kind(random, rows, width):broadcast_to({ rows, width }):reshape(shape)
end

---Up to this long, an axis is kept whole by `masks.landmarks`.
masks.SHORT_AXIS = 12

---Both ends of an axis, both sides of some block boundaries, and a few places between. They depend on nothing but the
---length, so that the landmarks of two tensors meet in a product.
---@param length integer
---@return opsh.Tensor bool
local function landmarks_along(length)
  local chosen, random = tensors.zeros({ length }, "bool"), tensors.random(length)
  local places, block = { 0, 1, length - 2, length - 1 }, 8
  while block < length do
    local last = (length - 1) // block * block
    table.move({ block - 1, block, last - 1, last, random:int(0, length - 1) }, 1, 5, #places + 1, places)
    block = block * 2
  end
  for _, place in ipairs(places) do
    chosen:set(place, true)
  end
  return chosen
end

---Few elements, where tiles, splits and tails go wrong. A sum of few nonzero terms has a tight error bound.
---@param shape integer[]
---@return opsh.Tensor mask which broadcasts to that shape
function masks.landmarks(shape)
  local chosen = tensors.full({}, true, "bool")
  for axis, length in ipairs(shape) do
    if length > masks.SHORT_AXIS then
      local aligned = { length }
      for later = axis + 1, #shape do
        aligned[later - axis + 1] = 1
      end
      chosen = tensors.where(landmarks_along(length):reshape(aligned), chosen, false)
    end
  end
  return chosen
end

return masks
