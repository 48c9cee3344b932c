-- Softmax and its logarithm.

local common = require "opsh.stock.common"

---@param help string
---@param of_shifted fun(shifted: opsh.Tensor, axis: integer): opsh.Tensor
---@return table
local function along_axis(help, of_shifted)
  return {
    help = help,
    inputs = { "X" },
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
      local shape = g:shape "X"
      local axis = g:attr("axis", function()
        return g:int(-#shape, #shape - 1)
      end)
      return { X = g:tensor(shape) }, { axis = axis }
    end,
  }
end

return {
  softmax = along_axis("exp(X) over its sum along an axis.", function(shifted, axis)
    local e = shifted:exp()
    return e / e:sum(axis, true)
  end),
  log_softmax = along_axis("The logarithm of softmax.", function(shifted, axis)
    return shifted - shifted:exp():sum(axis, true):log()
  end),
}
