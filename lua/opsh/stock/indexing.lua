-- Operators that pick elements by index, or add them there. An index out of range is an error, and none wraps around.

local common = require "opsh.stock.common"
local where = require("opsh.core.tensor").where

local NO_PADDING = -1
local INDEX = { "Index", dtype = "int64", help = "of the rank of X, and no longer than X except along `axis`" }

---@param g opsh.Draw
---@param shape integer[]
---@param size integer of the axis that it indexes
---@return opsh.Tensor
local function draw_index(g, shape, size)
  return g:tensor(shape, { dtype = "int64", min = 0, max = size - 1 })
end

---@param shapes opsh.Shapes
---@param slot string
---@param free? integer the position along which Index may be longer
local function check_within(shapes, slot, free)
  local index, shape = shapes.Index, shapes[slot]
  if #index ~= #shape then
    common.refuse("Index of shape %s must have the rank of %s, of shape %s", index, slot, shape)
  end
  for i, size in ipairs(shape) do
    if i ~= free and size ~= -1 and index[i] > size then
      common.refuse("Index of shape %s is longer than %s, of shape %s, along axis %d", index, slot, shape, i - 1)
    end
  end
end

---@param g opsh.Draw
---@return opsh.Values X and Index
---@return opsh.Attrs
local function draw_gather(g)
  local shape, axis, position = common.draw_along(g, 1)
  local index, is_shorter = common.resized(shape, position, g:size { name = "Picks" }), g:choose { false, true }
  for i, size in ipairs(is_shorter and shape or {}) do
    if i ~= position and size > 1 then
      index[i] = g:choose { size, size - 1, size // 2 }
    end
  end
  return { X = g:tensor(shape, { special = true }), Index = draw_index(g, index, shape[position]) }, { axis = axis }
end

return {
  embedding = {
    help = "The rows of Weight that Index names.",
    inputs = { "Weight", { "Index", dtype = "int64", help = "of any shape" } },
    outputs = { "Out" },
    attrs = { padding_idx = { type = "int", default = NO_PADDING, help = "a row that gets no gradient; -1 for none" } },
    dtypes = common.NUMBERS,
    shapes = { Weight = { "V", "D" } },
    infer = function(shapes, attrs)
      local rows, width = table.unpack(shapes.Weight)
      if attrs.padding_idx < NO_PADDING or rows ~= -1 and attrs.padding_idx >= rows then
        common.refuse("padding_idx must be -1 or one of the %d rows of Weight, got %d", rows, attrs.padding_idx)
      end
      return common.resized(shapes.Index, #shapes.Index + 1, width)
    end,
    reference = function(t, attrs)
      common.check_index(t.Index, t.Weight:size(0), "Index")
      local rows = t.Weight:take(0, t.Index)
      if attrs.padding_idx == NO_PADDING then
        return rows
      end
      local is_padding = t.Index:eq(attrs.padding_idx):reshape(common.resized(rows:shape(), rows:rank(), 1))
      return where(is_padding, rows:detach(), rows)
    end,
    grad = common.GRAD,
    generate = function(g)
      local rows, width = g:size { name = "V", min = 1 }, g:size { name = "D" }
      local padding = g:attr("padding_idx", { NO_PADDING, 0, rows - 1, rows // 2 })
      rows = math.max(rows, padding + 1)
      local weight = g:tensor({ rows, width }, { special = true })
      return { Weight = weight, Index = draw_index(g, g:shape("Index", { max_rank = 3 }), rows) }, {
        padding_idx = padding,
      }
    end,
    -- BERT's token types and positions, ALBERT's vocabulary, and a recommender's table.
    models = {
      { V = 2, D = 768, Index = { 4, 128 } },
      { V = 512, D = 768, Index = { 512 } },
      { V = 30000, D = 128, Index = { 8, 128 }, padding_idx = 0 },
      { V = 100003, D = 16, Index = { 4096 } },
    },
  },

  gather = {
    help = "One element of X for each of Index. Along axis 1, Out[i][j] = X[i][Index[i][j]].",
    inputs = { "X", INDEX },
    outputs = { "Out" },
    attrs = { axis = { type = "int" } },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      check_within(shapes, "X", common.position(attrs.axis, shapes.X))
      return shapes.Index
    end,
    reference = function(t, attrs)
      common.check_index(t.Index, t.X:size(attrs.axis), "Index")
      return t.X:gather(attrs.axis, t.Index)
    end,
    grad = common.GRAD,
    generate = draw_gather,
    -- The logits of labels, and the weights of chosen experts.
    models = { { X = { 16, 50257 }, axis = 1, Picks = 1 }, { X = { 512, 64 }, axis = -1, Picks = 8 } },
  },

  scatter_add = {
    help = "X with Source added where `gather` would read. Repeated indices all count.",
    inputs = { "X", INDEX, { "Source", help = "at least as long as Index along each axis" } },
    outputs = { "Out" },
    attrs = { axis = { type = "int" } },
    dtypes = common.FLOATS,
    infer = function(shapes, attrs)
      check_within(shapes, "X", common.position(attrs.axis, shapes.X))
      check_within(shapes, "Source")
      return shapes.X
    end,
    reference = function(t, attrs)
      common.check_index(t.Index, t.X:size(attrs.axis), "Index")
      return t.X:scatter_add(attrs.axis, t.Index, t.Source)
    end,
    grad = common.GRAD,
    generate = function(g)
      local inputs, attrs = draw_gather(g)
      local shape = inputs.Index:shape()
      for i = 1, g:choose { false, false, true } and #shape or 0 do
        shape[i] = shape[i] + g:choose { 0, 1, 3 }
      end
      inputs.Source = g:tensor(shape, { special = true })
      return inputs, attrs
    end,
    -- Messages along the edges of the Cora graph, and the loads of experts.
    models = { { X = { 2708, 16 }, axis = 0, Picks = 10556 }, { X = { 8 }, axis = 0, Picks = 16384 } },
  },
}
