-- Random values of the kinds that functions take. No string holds a slash, so every file lies in the scratch folder.

local tensors = require "opsh.core.tensor"

local plausible = {}

local random = math.random

local SIZES = { 0, 1, 1, 2, 2, 3, 3, 4, 5, 17 }
-- stylua: ignore
local WORDS = {
  "tuned", "reference", "mine", "inverse", "twice", "X", "Out", "Input", "axis", "start", "end", "misaligned",
  "bits", "up", "a.npy", "a.npz", "a.safetensors", "a.db", "select 1", "InvalidArgument", "baseline", "avx2",
  "pointer", "value",
}

function plausible.choose(list)
  return list[random(#list)]
end
local choose = plausible.choose

function plausible.dtype()
  return choose(tensors.dtypes)
end

function plausible.word()
  return random(3) == 1 and plausible.dtype() or choose(WORDS)
end

function plausible.integer()
  return random(-2, 4)
end

function plausible.shape(rank)
  local shape = {}
  for axis = 1, rank or choose { 0, 1, 1, 2, 2, 2, 3, 4, 9 } do
    shape[axis] = axis > 3 and random(2) or choose(SIZES)
  end
  return shape
end

function plausible.tensor(shape, dtype)
  local stream = tensors.random(random(0))
  shape, dtype = shape or plausible.shape(), dtype or plausible.dtype()
  local drawn = random(3) == 1 and stream:bits(shape, dtype) or stream:randint(0, 2, shape, dtype)
  return shape[1] and random(6) == 1 and drawn:with_lengths { { 0, shape[1] } } or drawn
end

function plausible.array()
  return tensors.array { plausible.tensor(), plausible.tensor() }
end

function plausible.value()
  local kinds = { "integer", "integer", "tensor", "tensor", "shape", "word", "dtype", "array" }
  return plausible[choose(kinds)]()
end

return plausible
