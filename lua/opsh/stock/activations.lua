-- Activation functions. Each is written so that at a kink its gradient is PyTorch's; a kernel may take either side.

local common = require "opsh.stock.common"
local elementwise = require "opsh.stock.elementwise"
local where = require("opsh.core.tensor").where

local define, GATED = elementwise.define, elementwise.GATED

---Above this, PyTorch takes softplus(x) for x.
local SOFTPLUS_THRESHOLD = 20
local GELU_CUBIC = 0.044715

---@param x opsh.Tensor
---@return opsh.Tensor
local function softplus(x)
  local is_linear = x:gt(SOFTPLUS_THRESHOLD)
  return where(is_linear, x, where(is_linear, 0, x):exp():log1p())
end

return {
  relu = define {
    help = "max(X, 0). A NaN stays.",
    dtypes = common.NUMBERS,
    of = function(x)
      return where(x:le(0), 0, x)
    end,
  },

  leaky_relu = define {
    help = "X where it is positive, and otherwise `negative_slope` X.",
    attrs = { negative_slope = { type = "float", default = 0.01, choices = { 0.01, 0.2, 1.5 } } },
    of = function(x, attrs)
      return where(x:gt(0), x, x * attrs.negative_slope)
    end,
  },

  elu = define {
    help = "X where it is positive, and otherwise `alpha` (exp(X) - 1).",
    attrs = { alpha = { type = "float", default = 1, choices = { 1, 0.5, 1.6732632 } } },
    of = function(x, attrs)
      local is_positive = x:gt(0)
      return where(is_positive, x, (where(is_positive, 0, x):expm1() + common.rounding_near_one()) * attrs.alpha)
    end,
  },

  sigmoid = define {
    help = "1 / (1 + exp(-X)).",
    of = function(x)
      return 1 / (1 + (-x):exp())
    end,
  },

  tanh = define {
    help = "The hyperbolic tangent.",
    of = function(x)
      return x:tanh()
    end,
  },

  softplus = define {
    help = "log(1 + exp(X)), or X above 20.",
    of = function(x)
      return softplus(x) + common.rounding_near_one()
    end,
  },

  silu = define {
    help = "X sigmoid(X).",
    values = GATED,
    of = function(x)
      return x / (1 + (-x):exp())
    end,
  },

  mish = define {
    help = "X tanh(softplus(X)).",
    values = GATED,
    of = function(x)
      return x * softplus(x):tanh()
    end,
  },

  hardswish = define {
    help = "X clamp(X + 3, 0, 6) / 6.",
    values = GATED,
    of = function(x)
      local shifted = x + 3
      return x * where(shifted:le(0), 0, where(shifted:ge(6), 6, shifted)) / 6
    end,
  },

  gelu = define {
    help = "X times the normal distribution function of X.",
    attrs = {
      approximate = {
        type = "string",
        default = "none",
        choices = { "none", "tanh" },
        help = '"none" uses erf, and "tanh" uses tanh(sqrt(2 / pi) (X + 0.044715 X^3))',
      },
    },
    values = GATED,
    check = function(attrs)
      if attrs.approximate ~= "none" and attrs.approximate ~= "tanh" then
        common.refuse('approximate must be "none" or "tanh", got "%s"', attrs.approximate)
      end
    end,
    of = function(x, attrs)
      if attrs.approximate == "tanh" then
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + GELU_CUBIC * x * x * x)):tanh())
      end
      return 0.5 * x * (1 + (x * math.sqrt(0.5)):erf())
    end,
  },
}
