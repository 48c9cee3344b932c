-- Softmax and its logarithm.

local common = require "opsh.stock.common"
local trace = require "opsh.trace"

---At plus infinity an online softmax and a plain one disagree.
local VALUES = { special = { -math.huge, -math.huge, 0 / 0 } }

-- BERT's attention scores, ImageNet's classes, the vocabularies of GPT-2 and Llama 3, and a segmentation's channels.
local MODELS = {
  { X = { 1, 12, 128, 128 }, axis = -1 },
  { X = { 32, 1000 }, axis = -1 },
  { X = { 4, 50257 }, axis = -1 },
  { X = { 1, 128256 }, axis = -1 },
  { X = { 1, 21, 65, 65 }, axis = 1 },
}

---@param help string
---@param of_shifted fun(shifted: opsh.Tensor, axis: integer): opsh.Tensor given X less its maximum
---@return table definition
local function along_axis(help, of_shifted)
  return {
    help = help,
    inputs = { { "X", help = "minus infinity masks an element; a wholly masked row gives NaN" } },
    outputs = { "Out" },
    attrs = { axis = { type = "int", default = -1 } },
    dtypes = common.FLOATS,
    infer = function(shapes, attrs)
      common.position(attrs.axis, shapes.X)
      return shapes.X
    end,
    reference = function(t, attrs)
      return t.X:numel() == 0 and t.X or of_shifted(t.X - t.X:max(attrs.axis, true):detach(), attrs.axis)
    end,
    grad = common.GRAD,
    generate = function(g)
      local shape, axis = common.draw_along(g, 1)
      return { X = g:tensor(shape, VALUES) }, { axis = axis }
    end,
    models = MODELS,
  }
end

return {
  softmax = along_axis("exp(X) over its sum along an axis.", function(shifted, axis)
    local e = shifted:exp()
    return e / e:sum(axis, true)
  end),
  log_softmax = along_axis("The logarithm of softmax.", function(shifted, axis)
    -- A gradient kernel takes exp(Out), and so inherits the rounding of a number as large as log(size).
    shifted = trace.is_gradient() and shifted - math.log(shifted:size(axis)) or shifted
    return shifted - shifted:exp():sum(axis, true):log()
  end),
}
