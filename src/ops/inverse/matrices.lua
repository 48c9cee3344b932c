-- Batches of matrices with the structures that break an inverse. All are float64, and well within what float32
-- can invert.

local tensors = require "opsh.core.tensor"

local matrices = {}

---@alias opsh.MatrixMaker fun(random: opsh.Random, batch: integer, n: integer, dtype: string): opsh.Tensor

---@param n integer
---@return opsh.Tensor each element's column minus its row
local function diagonals(n)
  return tensors.arange(n) - tensors.arange(n):reshape { n, 1 }
end

---@param random opsh.Random
---@param shape integer[]
---@return opsh.Tensor from 1 to 2 in size, with either sign
local function signed_units(random, shape)
  return (random:rand(shape) + 1) * tensors.where(random:rand(shape):lt(0.5), -1.0, 1.0)
end

---@param random opsh.Random
---@param batch integer
---@param n integer
---@return opsh.Tensor another permutation for each matrix
local function permutations(random, batch, n)
  local keys = random:rand { batch, n, 1 }
  return keys:gt(keys:transpose()):sum(-1, true):eq(tensors.arange(n, "int64"))
end

---Large elements where `pivots` is set, and others whose norm is about `strength`.
---@param random opsh.Random
---@param batch integer
---@param n integer
---@param pivots opsh.Tensor
---@param strength number|opsh.Tensor
---@return opsh.Tensor
local function dominated(random, batch, n, pivots, strength)
  local others = (random:rand { batch, n, n } - 0.5) * (strength / math.sqrt(math.max(n, 1)))
  return tensors.where(pivots, signed_units(random, { batch, n, 1 }), others)
end

---@param strength number
---@return opsh.MatrixMaker
local function shuffled(strength)
  return function(random, batch, n)
    return dominated(random, batch, n, permutations(random, batch, n), strength)
  end
end

---@param select fun(offset: opsh.Tensor): opsh.Tensor where the elements off the diagonal may be nonzero
---@return opsh.MatrixMaker
local function banded(select)
  return function(random, batch, n)
    return dominated(random, batch, n, diagonals(n):eq(0), select(diagonals(n)):to "float64")
  end
end

---@param factors table<string, number> by dtype
---@return opsh.MatrixMaker
local function scaled(factors)
  return function(random, batch, n, dtype)
    return matrices.shuffled(random, batch, n, dtype) * factors[dtype]
  end
end

---@param random opsh.Random
---@param batch integer
---@param n integer
---@return opsh.Tensor
local function reflections(random, batch, n)
  local v = signed_units(random, { batch, n, 1 })
  return tensors.eye(n) - v * v:transpose() * 2 / (v * v):sum(1, true)
end

---Dense, well conditioned, and in need of a row exchange at nearly every step.
matrices.shuffled = shuffled(1)
---Without the right pivot at each step, most digits are lost.
matrices.sharp = shuffled(1e-4)

---@type opsh.MatrixMaker
function matrices.gaussian(random, batch, n)
  -- Among thousands of small ones, some would be singular to float32.
  return batch > 8 and matrices.shuffled(random, batch, n, "") or random:randn { batch, n, n }
end

---@type opsh.MatrixMaker[]
matrices.STRUCTURES = {
  matrices.sharp,
  shuffled(0),
  shuffled(1e-9),
  matrices.gaussian,
  -- The pivots run along the antidiagonal, or one place off the diagonal, so the last row is exchanged too.
  function(random, batch, n)
    return dominated(random, batch, n, (tensors.arange(n) + tensors.arange(n):reshape { n, 1 }):eq(n - 1), 1e-3)
  end,
  function(random, batch, n)
    return dominated(random, batch, n, diagonals(n):eq(1):maximum(diagonals(n):eq(1 - n)), 1e-3)
  end,
  -- Pivots that are all negative, and tie in size.
  function(random, batch, n)
    return tensors.where(permutations(random, batch, n), -1.0, random:rand { batch, n, n } * 1e-5)
  end,
  function(random, batch, n)
    local identity = tensors.eye(n)
    local signs = tensors.where(random:rand({ batch, 1, n }):lt(0.5), -1.0, 1.0)
    return (tensors.where(diagonals(n):eq(-1), 1.0, tensors.where(diagonals(n):eq(1), -1.0, identity))) * signs
  end,
  -- A pivot that is large at first, and cancels only during elimination.
  function(random, batch, n)
    local a = dominated(random, batch, n, diagonals(n):eq(0), 1e-5)
    for first = 0, batch > 8 and -1 or n - 3, 4 do
      for member = 0, batch - 1 do
        for i, value in ipairs { 2, 2, 0, 1, 1 + 1e-6, 1, 0, 0.75, 0.25 } do
          a:set(member, first + (i - 1) // 3, first + (i - 1) % 3, value)
        end
      end
    end
    return a
  end,
  banded(function(offset)
    return offset:gt(0)
  end),
  banded(function(offset)
    return offset:lt(0)
  end),
  banded(function(offset)
    return offset:abs():le(1)
  end),
  -- Symmetric and indefinite; nearly symmetric; nearly the identity. Each tempts a shortcut.
  function(random, batch, n)
    return reflections(random, batch, n)
  end,
  function(random, batch, n)
    return reflections(random, batch, n) + random:randn { batch, n, n } * (1e-4 / math.max(n, 1))
  end,
  function(random, batch, n)
    return tensors.eye(n) + random:randn { batch, n, n } * 1e-4
  end,
  -- Ill conditioned: a method that squares the condition number fails.
  function(random, batch, n, dtype)
    local condition = dtype == "float32" and 3e3 / math.sqrt(n + 1) or 1e9
    local singular_values = (tensors.arange(n) * (-math.log(condition) / math.max(n - 1, 1))):exp()
    return (reflections(random, batch, n) * singular_values):matmul(reflections(random, batch, n))
  end,
  scaled { float32 = 1e-7, float64 = 1e-14 },
  scaled { float32 = 1e-25, float64 = 1e-170 },
  scaled { float32 = 1e7, float64 = 1e14 },
  scaled { float32 = 1e25, float64 = 1e170 },
  -- Each matrix, row or column at a scale of its own.
  function(random, batch, n, dtype)
    return matrices.shuffled(random, batch, n, dtype) * (random:rand { batch, 1, 1 } * 40 - 20):exp()
  end,
  function(random, batch, n, dtype)
    return matrices.shuffled(random, batch, n, dtype) * (random:rand { batch, n, 1 } * 6 - 3):exp()
  end,
  function(random, batch, n, dtype)
    return matrices.shuffled(random, batch, n, dtype) * (random:rand { batch, 1, n } * 6 - 3):exp()
  end,
  function(random, batch, n, dtype)
    return shuffled(0)(random, batch, n, dtype) * (random:rand { batch, n, 1 } * 50 - 25):exp()
  end,
}

return matrices
