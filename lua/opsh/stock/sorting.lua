-- Sorting, and the k largest elements. NaN counts as the largest.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"

local AXIS = { type = "int", default = -1 }

---Selection takes up to k steps for each element, so sweeps stop here unless a kernel fixes a larger k.
local MOST_K = 1031

---Tied elements may come in any order, and any of them may fill the last places. An index is right if it leads to the
---right value, and no other index of its row is the same.
---@param t opsh.Values X, and the kernel's Index
---@param attrs opsh.Attrs
---@return opsh.Tensor
local function is_among_ties(t, attrs)
  local axis, x = attrs.axis, t.X
  local index = t.Index:clamp(0, x:size(axis) - 1)
  local found, wanted = x:gather(axis, index), x:sort(axis, true):slice(axis, 0, attrs.k)
  local uses = tensors.zeros(x:shape(), "int64"):scatter_add(axis, index, tensors.ones(index:shape(), "int64"))
  return index:eq(t.Index) & uses:gather(axis, index):eq(1) & (found:eq(wanted) | found:isnan() & wanted:isnan())
end

return {
  sort = {
    help = "X sorted along an axis. Equal elements keep their order, and NaN counts as the largest.",
    inputs = { "X" },
    outputs = { "Out", { "Index", dtype = "int64", help = "where each element was" } },
    attrs = { axis = AXIS, descending = { type = "bool", default = false, choices = { false, true } } },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      common.position(attrs.axis, shapes.X)
      return shapes.X, shapes.X
    end,
    reference = function(t, attrs)
      return t.X:sort(attrs.axis, attrs.descending)
    end,
    grad = common.GRAD,
    generate = function(g)
      local shape, axis = common.draw_along(g, 0)
      return { X = g:tensor(shape, { special = true }) }, { axis = axis }
    end,
    -- Sampling from a vocabulary, and ranking a detector's boxes.
    models = { { X = { 1, 32000 }, axis = -1, descending = true }, { X = { 8, 8732 }, axis = -1 } },
  },

  topk = {
    help = "The `k` largest elements along an axis, the largest first. NaN counts as the largest.",
    inputs = { "X" },
    outputs = { "Out", { "Index", dtype = "int64", help = "where each element was; among equal ones, any" } },
    attrs = { axis = AXIS, k = { type = "int" } },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      local position = common.position(attrs.axis, shapes.X)
      if attrs.k < 0 or attrs.k > shapes.X[position] and shapes.X[position] ~= -1 then
        common.refuse("k must be from 0 to the size of axis %d in shape %s, got %d", attrs.axis, shapes.X, attrs.k)
      end
      local shape = common.resized(shapes.X, position, attrs.k)
      return shape, shape
    end,
    reference = function(t, attrs)
      local sorted, index = t.X:sort(attrs.axis, true)
      return sorted:slice(attrs.axis, 0, attrs.k), index:slice(attrs.axis, 0, attrs.k)
    end,
    accepts = { Index = is_among_ties },
    grad = common.GRAD,
    generate = function(g)
      local k = g:attr("k", function()
        return g:size { name = "k", min = 1, max = MOST_K }
      end)
      local shape, axis = common.draw_along(g, k)
      return { X = g:tensor(shape, { special = true }) }, { axis = axis, k = k }
    end,
    -- The routers of Mixtral and DeepSeek, ImageNet's top 5, and sampling.
    models = {
      { X = { 512, 8 }, axis = -1, k = 2 },
      { X = { 128, 256 }, axis = -1, k = 8 },
      { X = { 32, 1000 }, axis = -1, k = 5 },
      { X = { 1, 128256 }, axis = -1, k = 50 },
    },
  },
}
