-- The error bounds and the sweeps of squared_l2_distance and its gradient.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

---@param call opsh.Call
---@param expected opsh.Values
---@return table<string, opsh.Tolerance>
local function forward_bound(call, expected)
  local info, terms = values.DTYPES[call.dtype], expected.sub_result:size(1)
  -- A difference is rounded once, so every sound kernel gets the same one.
  return { Out = { rtol = (terms + 3) * info.unit, atol = 2 * terms * info.unit * info.tiny }, sub_result = {} }
end

---@param call opsh.Call
---@param expected opsh.Values
---@return table<string, opsh.Tolerance>
local function gradient_bound(call, expected)
  local info, rows = values.DTYPES[call.dtype], expected.dX:size(0)
  local product = { rtol = 3 * info.unit, atol = 4 * info.unit * info.tiny }
  if expected.dY:size(0) == rows then
    return { dX = product, dY = product }
  end
  local terms = expected.dX:to("float64"):abs():sum(0)
  return { dX = product, dY = { bound = terms * ((rows + 2) * info.unit), atol = rows * product.atol } }
end

---@param visit fun(x: integer[], y: integer[], options: opsh.ExampleOptions)
local function each_shape(visit)
  local edges = require "opsh.search.edges"
  local function both_ways(rows, width, options)
    options.size = math.max(rows, width)
    visit({ rows, width }, { rows, width }, options)
    visit({ rows, width }, { 1, width }, options)
  end
  for i, size in ipairs(edges.SIZES) do
    both_ways(i % 2 + 2, size, { has_gradient = size <= 9 })
    both_ways(size, i % 5 + 1, {})
  end
  for _, pair in ipairs(edges.PAIRS) do
    both_ways(pair[1], pair[2], { style = 1 })
  end
  for _, size in ipairs(edges.LONG) do
    -- Style 6 ends each row with an outlier, which a sum this long would otherwise lose in its tolerance.
    both_ways(2, size, { style = 6, is_long = true })
    both_ways(size, 2, { is_long = true })
  end
  for style = 2, require("opsh.search.floats").LAST_MODERATE do
    both_ways(3, 5, { style = style })
    both_ways(5, 37, { style = style })
  end
  for _, width in ipairs { 0, 1, 8, 19 } do
    both_ways(0, width, { style = 1 })
    both_ways(1, width, { has_gradient = true })
  end
  visit({ 2, 3, 4 }, { 2, 4, 3 }, { size = 12, has_gradient = true })
  visit({ 3, 2, 0 }, { 1, 0, 5 }, {})
  visit({ 3, 2, 3, 2 }, { 1, 2, 3, 2 }, { size = 12, has_gradient = true })
  visit({ 2, 1, 2, 1, 3, 1, 2, 1, 2 }, { 2, 2, 1, 2, 1, 3, 1, 2, 1 }, { size = 24 })
end

---Far from the origin and close together, where expanding the square cancels; some pairs are equal.
---@param g opsh.Draw
---@param x_shape integer[]
---@param y_rows integer
---@return opsh.Values
local function close_together(g, x_shape, y_rows)
  local y = (g.random:randn { y_rows, x_shape[2] } + 3) * 1e4
  local x = y + g.random:randn(x_shape) * g.random:randint(0, 3, { x_shape[1], 1 })
  return { X = x:to(g.dtype), Y = y:to(g.dtype) }
end

---@param add opsh.AddExample
---@param dtype string
local function forward_examples(add, dtype)
  each_shape(function(x_shape, y_shape, options)
    add(function(g)
      local x = g:tensor(x_shape)
      return { X = #x_shape > 2 and g:with_sequences(x) or x, Y = g:tensor(y_shape) }
    end, options)
  end)
  for _, width in ipairs { 1, 3, 8, 21, 64, 130, 1030 } do
    for _, y_rows in ipairs { 1, 5 } do
      add(function(g)
        return close_together(g, { 5, width }, y_rows)
      end, { size = width })
      -- NaN, infinity and overflow must reach their own row's sum, from any column, and no other row's.
      add(function(g)
        local x = g:tensor { 5, width }
        x:set(1, g.style == 1 and width - 1 or 0, 0 / 0)
        x:set(2, g.style == 1 and 0 or width - 1, math.huge)
        x:set(4, g:int(0, width - 1), values.DTYPES[dtype].largest / 2)
        return { X = x, Y = g:tensor { y_rows, width } }
      end, { size = width })
    end
  end
  add(function()
    local extremes = require("opsh.search.floats").specials(dtype)
    local largest = values.DTYPES[dtype].largest
    table.move({ largest, -largest, math.sqrt(largest) / 2, 1 }, 1, 4, #extremes + 1, extremes)
    local all = tensors.construct(nil, extremes, dtype):broadcast_to { #extremes, #extremes }
    return { X = all:reshape { -1, 1 }, Y = all:transpose():reshape { -1, 1 } }
  end, { style = 1 })
end

---@param add opsh.AddExample
local function gradient_examples(add)
  each_shape(function(x_shape, y_shape, options)
    add(function(g)
      local inputs, rows = { X = g:tensor(x_shape), Y = g:tensor(y_shape) }, x_shape[1]
      local width = 1
      for axis = 2, #x_shape do
        width = width * x_shape[axis]
      end
      -- A kernel may take the difference again rather than read it.
      inputs.sub_result = inputs.X:reshape { rows, width } - inputs.Y:reshape { y_shape[1], width }
      inputs.dOut = g:tensor { rows, 1 }
      return inputs
    end, { size = options.size, style = options.style, is_long = options.is_long })
  end)
end

---@param g opsh.Draw
---@return opsh.Values
local function generate(g)
  local rows, width = g:size { name = "Rows" }, g:size { name = "Width" }
  -- Squares, and their products with a gradient, stay within float32.
  local range = { min = -1e12, max = 1e12 }
  return { X = g:tensor({ rows, width }, range), Y = g:tensor({ g:choose { rows, 1 }, width }, range) }
end

---@type table<string, opsh.Rules>
return {
  squared_l2_distance = { bound = forward_bound, generate = generate, examples = forward_examples },
  squared_l2_distance_grad = { bound = gradient_bound, examples = gradient_examples },
}
