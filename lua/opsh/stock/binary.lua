-- Functions of two tensors, element by element. Either may be broadcast.

local common = require "opsh.stock.common"

local SPECIAL = { X = { special = true }, Y = { special = true } }
local ONLY_NAN = { X = { special = { 0 / 0 } }, Y = { special = { 0 / 0 } } }
local MOST_EXPONENT = 4

---Most powers of arbitrary numbers overflow or are NaN, so two of these domains keep them finite.
local POWERS = {
  {
    X = {
      map = function(x)
        return x:abs()
      end,
    },
    Y = { min = -MOST_EXPONENT, max = MOST_EXPONENT },
  },
  {
    X = {},
    Y = {
      min = -MOST_EXPONENT,
      max = MOST_EXPONENT,
      map = function(y)
        return y:round()
      end,
    },
  },
  SPECIAL,
}

local MODELS = { { Out = { 128, 768 } }, { Out = { 1, 7, 11008 } }, { Out = { 1, 256, 56, 56 } } }

---@param g opsh.Draw
---@return integer[] x
---@return integer[] y
local function draw_shapes(g)
  -- Asked for a rank of 0, g gives 0 unless the kernel fixes another.
  local fixed = math.max(g:rank("X", 0, 0), g:rank("Y", 0, 0))
  local shape = g:shape("Out", fixed > 0 and { min_rank = fixed, max_rank = fixed } or nil)
  local is_x_whole = fixed == 0 and g:choose { true, false }
  return is_x_whole and shape or g:broadcast("X", shape), g:broadcast("Y", shape)
end

---@param help string
---@param of fun(x: opsh.Tensor, y: opsh.Tensor): opsh.Tensor
---@param domains? table<string, opsh.TensorOptions>[] from which sweeps draw
---@param dtypes? string[] by default the floating ones
---@return table definition
local function binary(help, of, domains, dtypes)
  return {
    help = help,
    inputs = { "X", { "Y", help = "X and Y broadcast to each other" } },
    outputs = { "Out" },
    dtypes = dtypes or common.FLOATS,
    infer = function(shapes)
      return common.broadcast(shapes.X, shapes.Y)
        or common.refuse("X of shape %s and Y of shape %s do not broadcast", shapes.X, shapes.Y)
    end,
    reference = function(t)
      return of(t.X, t.Y)
    end,
    grad = common.GRAD,
    generate = function(g)
      local x, y = draw_shapes(g)
      local values = domains and g:choose(domains) or SPECIAL
      return { X = g:tensor(x, values.X), Y = g:tensor(y, values.Y) }
    end,
    models = MODELS,
  }
end

return {
  add = binary("X + Y.", function(x, y)
    return x + y
  end),
  sub = binary("X - Y.", function(x, y)
    return x - y
  end),
  mul = binary("X Y.", function(x, y)
    return x * y
  end),
  div = binary("X / Y.", function(x, y)
    return x / y
  end),
  pow = binary("X to the power of Y.", function(x, y)
    return x ^ y
  end, POWERS),
  maximum = binary("The larger of X and Y, or NaN if either is.", function(x, y)
    return x:maximum(y)
  end, nil, common.NUMBERS),
  minimum = binary("The smaller of X and Y, or NaN if either is.", function(x, y)
    return x:minimum(y)
  end, nil, common.NUMBERS),
  swiglu = binary("silu(X) Y.", function(x, y)
    return common.ops.silu(x) * y
  end, { ONLY_NAN }),
}
