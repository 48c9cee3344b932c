-- Reductions along one axis, and running sums.

local common = require "opsh.stock.common"
local fields = require "opsh.fields"
local where = require("opsh.core.tensor").where

local AXIS = { type = "int", default = -1 }
local KEEP = { type = "bool", default = false, choices = { false, true }, help = "the axis stays, with size 1" }

---A running mean turns an infinity into NaN, where a sum keeps it.
local ONLY_NAN = { 0 / 0 }

-- A layer's rows, a vocabulary, a bias's gradient, and a global pooling.
local MODELS = {
  { X = { 128, 768 }, axis = -1 },
  { X = { 4, 50257 }, axis = -1 },
  { X = { 512, 768 }, axis = 0 },
  { X = { 2, 2048, 49 }, axis = -1 },
}

---@class opsh.Reduction
---@field help string
---@field of fun(x: opsh.Tensor, axis: integer, attrs: opsh.Attrs): opsh.Tensor keeps the axis
---@field special boolean|number[]
---@field least? integer the shortest axis that sweeps draw; by default the shortest that leaves a divisor
---@field needs_element? boolean an empty axis is refused
---@field gives_index? boolean
---@field dtypes? string[] by default the floating ones
---@field attrs? table more attributes

---@param shape integer[]
---@param attrs opsh.Attrs
---@return integer[]
local function reduced(shape, attrs)
  return common.resized(shape, common.position(attrs.axis, shape), attrs.keep and 1 or nil)
end

---@param given opsh.Reduction
---@return table definition
local function reduction(given)
  return {
    help = given.help,
    inputs = { "X" },
    outputs = { { "Out", dtype = given.gives_index and "int64" or nil } },
    attrs = fields.merge({ axis = AXIS, keep = KEEP }, given.attrs),
    dtypes = given.dtypes or common.FLOATS,
    infer = function(shapes, attrs)
      if given.needs_element and shapes.X[common.position(attrs.axis, shapes.X)] == 0 then
        common.refuse("axis %d of X is empty, in shape %s", attrs.axis, shapes.X)
      end
      return reduced(shapes.X, attrs)
    end,
    reference = function(t, attrs)
      return given.of(t.X, attrs.axis, attrs):reshape(reduced(t.X:shape(), attrs))
    end,
    grad = not given.gives_index and common.GRAD or nil,
    generate = function(g)
      local attrs = { correction = given.attrs and g:attr "correction" }
      local shape, axis = common.draw_along(g, given.least or (attrs.correction or 0) + 1)
      attrs.axis = axis
      return { X = g:tensor(shape, { special = given.special }) }, attrs
    end,
    models = MODELS,
  }
end

return {
  sum = reduction {
    help = "The sum along an axis.",
    special = true,
    least = 0,
    of = function(x, axis)
      return x:sum(axis, true)
    end,
  },

  mean = reduction {
    help = "The mean along an axis.",
    special = ONLY_NAN,
    of = function(x, axis)
      return x:mean(axis, true)
    end,
  },

  var = reduction {
    help = "The sum of squared deviations along an axis, over its size less `correction`.",
    attrs = { correction = { type = "int", default = 1, choices = { 1, 0, 2, 5 } } },
    special = ONLY_NAN,
    of = function(x, axis, attrs)
      local deviation = x - x:mean(axis, true)
      return (deviation * deviation):sum(axis, true) / math.max(x:size(axis) - attrs.correction, 0)
    end,
  },

  amax = reduction {
    help = "The largest element along an axis, or NaN if there is one.",
    special = true,
    dtypes = common.NUMBERS,
    needs_element = true,
    of = function(x, axis)
      return x:max(axis, true)
    end,
  },

  amin = reduction {
    help = "The smallest element along an axis, or NaN if there is one.",
    special = true,
    dtypes = common.NUMBERS,
    needs_element = true,
    of = function(x, axis)
      return x:min(axis, true)
    end,
  },

  argmax = reduction {
    help = "The index of the first largest element along an axis. NaN counts as the largest.",
    special = true,
    dtypes = common.NUMBERS,
    needs_element = true,
    gives_index = true,
    of = function(x, axis)
      return x:argmax(axis, true)
    end,
  },

  logsumexp = reduction {
    help = "log(sum(exp(X))) along an axis. A row of minus infinity gives minus infinity.",
    special = { -math.huge, -math.huge, 0 / 0 },
    of = function(x, axis)
      if x:size(axis) == 0 then
        return x:sum(axis, true):log()
      end
      -- A gradient kernel takes exp(X - Out), and so inherits the rounding of a number as large as top + log(size).
      local top, most = x:max(axis, true):detach(), math.log(x:size(axis))
      return where(top:isfinite(), (x - top - most):exp():sum(axis, true):log() + most + top, top)
    end,
  },

  cumsum = {
    help = "The running sums along an axis.",
    inputs = { "X" },
    outputs = { "Out" },
    attrs = { axis = AXIS },
    dtypes = common.FLOATS,
    infer = function(shapes, attrs)
      common.position(attrs.axis, shapes.X)
      return shapes.X
    end,
    reference = function(t, attrs)
      return t.X:cumsum(attrs.axis)
    end,
    grad = common.GRAD,
    generate = function(g)
      local shape, axis = common.draw_along(g, 0)
      return { X = g:tensor(shape, { special = true }) }, { axis = axis }
    end,
    models = MODELS,
  },
}
