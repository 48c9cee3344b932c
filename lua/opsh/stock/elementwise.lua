-- What the functions of one tensor, element by element, have in common.

local common = require "opsh.stock.common"

local elementwise = {}

-- The feed-forward layers of BERT and Llama, and a feature map of ResNet.
local MODELS = { { X = { 128, 3072 } }, { X = { 1, 7, 11008 } }, { X = { 1, 64, 112, 112 } } }

---For a function that is x times a gate. At minus infinity that is NaN as written, and 0 in the limit.
elementwise.GATED = { special = { 0 / 0, math.huge, -0.0 } }

---@class opsh.Elementwise
---@field help string
---@field of fun(x: opsh.Tensor, attrs: opsh.Attrs): opsh.Tensor
---@field dtypes? string[] by default the floating ones
---@field attrs? table
---@field check? fun(attrs: opsh.Attrs)
---@field values? opsh.TensorOptions by default with every special value

---@param given opsh.Elementwise
---@return table definition
function elementwise.define(given)
  return {
    help = given.help,
    inputs = { "X" },
    outputs = { "Out" },
    attrs = given.attrs,
    dtypes = given.dtypes or common.FLOATS,
    infer = function(shapes, attrs)
      if given.check then
        given.check(attrs)
      end
      return shapes.X
    end,
    reference = function(t, attrs)
      return given.of(t.X, attrs)
    end,
    grad = common.GRAD,
    generate = function(g)
      return { X = g:tensor(g:shape "X", given.values or { special = true }) }
    end,
    models = MODELS,
  }
end

return elementwise
