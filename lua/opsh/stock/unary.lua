-- Mathematical functions of one tensor.

local define = require("opsh.stock.elementwise").define
local where = require("opsh.core.tensor").where

---One NaN in the result leaves a case without a gradient, so negative numbers come only beside other special values.
local MOSTLY_POSITIVE = {
  special = true,
  map = function(x)
    return x:isfinite():all() and x:abs() or x
  end,
}

---@param name string of a method of tensors
---@param help string
---@param values? opsh.TensorOptions
---@return table definition
local function method(name, help, values)
  return define {
    help = help,
    values = values,
    of = function(x)
      return x[name](x)
    end,
  }
end

return {
  abs = method("abs", "The absolute value."),
  cos = method("cos", "The cosine."),
  erf = method("erf", "The error function."),
  exp = method("exp", "The exponential."),
  log = method("log", "The natural logarithm.", MOSTLY_POSITIVE),
  sin = method("sin", "The sine."),
  sqrt = method("sqrt", "The square root.", MOSTLY_POSITIVE),

  rsqrt = define {
    help = "1 / sqrt(X).",
    values = MOSTLY_POSITIVE,
    of = function(x)
      return 1 / x:sqrt()
    end,
  },

  clamp = define {
    help = "X raised to `min`, and then lowered to `max`. A NaN stays.",
    attrs = {
      min = { type = "float", default = -math.huge, choices = { 0, -1, -0.3, -math.huge } },
      max = { type = "float", default = math.huge, choices = { 6, 1, 0.7, math.huge } },
    },
    of = function(x, attrs)
      x = where(x:lt(attrs.min), attrs.min, x)
      return where(x:gt(attrs.max), attrs.max, x)
    end,
  },
}
