-- Operators that only move elements.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local ANY = { special = true }
local MOST_PERMUTED_RANK, MOST_PADDED_RANK, MOST_OUTER_PADDING = 5, 4, 3

---@param g opsh.Draw
---@param rank integer
---@return integer[]
local function draw_shape(g, rank)
  local shape = {}
  for back = 1, rank do
    table.insert(shape, 1, g:size { name = "X -" .. back })
  end
  return shape
end

---@param g opsh.Draw
---@param rank integer
---@return integer[]
local function draw_permutation(g, rank)
  local left, axes = tensors.arange(rank, "int64"):totable(), {}
  for i = 1, rank do
    axes[i] = table.remove(left, g:int(1, #left))
  end
  return axes
end

---One draw leaves an axis as it is at both ends, as kernels often require of the batch and the channels.
---@param g opsh.Draw
---@return opsh.Attrs before and after
local function draw_padding(g)
  local attrs, rank, is_padded = {}, g:rank("X", 1, MOST_PADDED_RANK), {}
  for _, name in ipairs { "before", "after" } do
    attrs[name] = g:attr(name, function()
      local counts = {}
      for i = 1, rank do
        is_padded[i] = is_padded[i] or g:choose { 1, 0 }
        counts[i] = is_padded[i] * (i == rank and g:size { name = name } or g:int(0, MOST_OUTER_PADDING))
      end
      return counts
    end)
    rank = #attrs[name]
  end
  return attrs
end

---@param dtype string
---@return number[]
local function usual_fillers(dtype)
  local info = values.DTYPES[dtype]
  if info.kind ~= "float" then
    return { 0, 3, info.min }
  end
  return { 0, 1.5, info.has_infinity and -math.huge or -1 }
end

return {
  permute = {
    help = "X with its axes reordered.",
    inputs = { "X" },
    outputs = { "Out" },
    attrs = { axes = { type = "ints", help = "axis i of Out is axis axes[i] of X" } },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      local shape, is_taken = {}, {}
      for i, axis in ipairs(attrs.axes) do
        local position = common.position(axis, shapes.X)
        shape[i] = not is_taken[position] and shapes.X[position] or common.refuse("axes names axis %d twice", axis)
        is_taken[position] = true
      end
      if #shape ~= #shapes.X then
        common.refuse("axes must name each axis of shape %s, got %s", shapes.X, attrs.axes)
      end
      return shape
    end,
    reference = function(t, attrs)
      return t.X:permute(attrs.axes)
    end,
    grad = common.GRAD,
    generate = function(g)
      local rank = g:rank("X", 1, MOST_PERMUTED_RANK)
      local axes = g:attr("axes", function()
        return draw_permutation(g, rank)
      end)
      return { X = g:tensor(draw_shape(g, #axes), ANY) }, { axes = axes }
    end,
    -- A weight transposed, heads split, and channels moved last and first.
    models = {
      { X = { 768, 3072 }, axes = { 1, 0 } },
      { X = { 2, 128, 12, 64 }, axes = { 0, 2, 1, 3 } },
      { X = { 1, 64, 56, 56 }, axes = { 0, 2, 3, 1 } },
      { X = { 1, 224, 224, 3 }, axes = { 0, 3, 1, 2 } },
    },
  },

  pad = {
    help = "X with a constant around it.",
    inputs = { "X" },
    outputs = { "Out" },
    attrs = {
      before = { type = "ints", help = "a count for each axis; a negative one cuts, and sweeps draw none" },
      after = { type = "ints", help = "a count for each axis, as for `before`" },
      value = { type = "float", default = 0 },
    },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      local x, before, after, shape = shapes.X, attrs.before, attrs.after, {}
      if #before ~= #x or #after ~= #x then
        common.refuse("before and after need a count for each axis of shape %s, got %s and %s", x, before, after)
      end
      for i, size in ipairs(x) do
        if size ~= -1 and size + math.min(before[i], 0) + math.min(after[i], 0) < 0 then
          common.refuse("before = %s and after = %s cut more than axis %d of shape %s has", before, after, i - 1, x)
        end
        shape[i] = size == -1 and -1 or before[i] + size + after[i]
      end
      return shape
    end,
    reference = function(t, attrs)
      local info, value = values.DTYPES[t.X:dtype()], attrs.value
      if info.kind ~= "float" and not (math.tointeger(value) and value >= info.min and value <= info.max) then
        common.refuse("value must fit %s, got %s", t.X:dtype(), value)
      end
      return t.X:pad(attrs.before, attrs.after, attrs.value)
    end,
    grad = common.GRAD,
    generate = function(g)
      local attrs = draw_padding(g)
      attrs.value = g:attr("value", usual_fillers(g.dtype))
      return { X = g:tensor(draw_shape(g, #attrs.before), ANY) }, attrs
    end,
    -- ResNet's stem, TensorFlow's "same" at stride 2, and a causal convolution.
    models = {
      { X = { 1, 3, 224, 224 }, before = { 0, 0, 3, 3 }, after = { 0, 0, 3, 3 } },
      { X = { 1, 112, 112, 32 }, before = { 0, 0, 0, 0 }, after = { 0, 1, 1, 0 } },
      { X = { 1, 1536, 128 }, before = { 0, 0, 3 }, after = { 0, 0, 0 } },
    },
  },

  concat = {
    help = "X and then Y along an axis.",
    inputs = { "X", { "Y", help = "of the shape of X, except along `axis`" } },
    outputs = { "Out" },
    attrs = { axis = { type = "int", default = 0 } },
    dtypes = common.NUMBERS,
    infer = function(shapes, attrs)
      local x, y, shape = shapes.X, shapes.Y, {}
      local position = common.position(attrs.axis, x)
      for i, size in ipairs(x) do
        if #x ~= #y or i ~= position and common.differ(size, y[i]) then
          common.refuse("X of shape %s and Y of shape %s may differ only along axis %d", x, y, attrs.axis)
        end
        shape[i] = math.max(size, y[i])
      end
      shape[position] = math.min(x[position], y[position]) == -1 and -1 or x[position] + y[position]
      return shape
    end,
    reference = function(t, attrs)
      return tensors.concat({ t.X, t.Y }, attrs.axis)
    end,
    grad = common.GRAD,
    generate = function(g)
      local shape, axis, position = common.draw_along(g, 0)
      local other = common.resized(shape, position, g:size { name = "Appended" })
      return { X = g:tensor(shape, ANY), Y = g:tensor(other, ANY) }, { axis = axis }
    end,
    -- A token appended to a cache of keys, and DenseNet's channels.
    models = { { X = { 1, 8, 511, 128 }, axis = 2, Appended = 1 }, { X = { 1, 96, 56, 56 }, axis = 1, Appended = 32 } },
  },
}
