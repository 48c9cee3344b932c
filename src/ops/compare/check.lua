-- The sweep of the six comparisons. Their results are exact, so they have no error bound.

---X is drawn around the Y that it meets, so that ties and near-ties are common.
---@param g opsh.Draw
---@param x_shape integer[]
---@param y_shape integer[]
---@param axis integer
---@param y_index? integer where in the pool every element of Y lies
---@return opsh.Values, opsh.Attrs
local function operands(g, x_shape, y_shape, axis, y_index)
  local ties = require "opsh.search.ties"
  local pool, aligned, start = ties.pool(g.dtype), {}, axis == -1 and #x_shape - #y_shape or axis
  for i = 1, #x_shape do
    aligned[i] = y_shape[i - start] or 1
  end
  local y = ties.pick(g.random, y_shape, pool)
  y = y_index and y:assign(y_index % pool:numel()) or y
  local x = ties.pick_near(g.random, y:reshape(aligned):broadcast_to(x_shape), pool)
  return { X = ties.gather(pool, x), Y = ties.gather(pool, y) }, { axis = axis }
end

---@param add_shapes fun(x: integer[], y: integer[], axis: integer, options?: opsh.ExampleOptions)
local function add_sizes(add_shapes)
  local edges = require "opsh.search.edges"
  for i, size in ipairs(edges.SIZES) do
    local short = ({ 3, 2, 4, 5 })[i % 4 + 1]
    add_shapes({ size }, { size }, -1)
    add_shapes({ size }, i % 2 == 0 and {} or { 1 }, -1)
    add_shapes({ 2, size }, { size }, -1)
    add_shapes({ size, short }, { short }, -1)
    add_shapes(i % 2 == 0 and { size, short } or { 2, size, 2 }, { size }, i % 2)
    add_shapes(size > 300 and { 2, size } or { 2, 3, size }, size > 300 and { 2, 1 } or { 3, 1 }, -1)
  end
  for i, pair in ipairs(edges.PAIRS) do
    add_shapes(pair, ({ { pair[2] }, { pair[1], 1 }, pair })[i % 3 + 1], -1, { is_long = true })
  end
  local long = edges.LONG[2]
  add_shapes({ long }, { long }, -1, { is_long = true })
  add_shapes({ 2, long }, { long }, -1, { is_long = true })
  add_shapes({ long, 2 }, { 2 }, -1, { is_long = true })
  add_shapes({ 2, long }, { 2 }, 0, { is_long = true })
end

---Every way in which Y can cover some axes of X, at every `axis`.
---@param add_shapes fun(x: integer[], y: integer[], axis: integer, options?: opsh.ExampleOptions)
---@param x_shape integer[]
local function add_broadcasts(add_shapes, x_shape)
  for first = 1, #x_shape do
    for last = first, #x_shape do
      for stretched = 0, (1 << last - first + 1) - 1 do
        local y_shape = {}
        for axis = first, last do
          y_shape[#y_shape + 1] = stretched >> axis - first & 1 == 1 and 1 or x_shape[axis]
        end
        add_shapes(x_shape, y_shape, last == #x_shape and stretched % 2 == 0 and -1 or first - 1, {})
      end
    end
  end
end

---@param add opsh.AddExample
local function examples(add)
  local function add_shapes(x_shape, y_shape, axis, options)
    options = options or { style = 1 }
    options.size = math.max(0, table.unpack(x_shape))
    add(function(g)
      return operands(g, x_shape, y_shape, axis)
    end, options)
  end
  add_sizes(add_shapes)
  add_broadcasts(add_shapes, { 3, 5, 4, 7 })
  add_shapes({}, {}, -1)
  add_shapes({ 2, 0, 3 }, { 0, 1 }, -1)
  add_shapes({ 2, 3 }, { 3, 1 }, 1)
  add_shapes({ 2, 1, 3, 2, 2, 1, 2, 3, 2 }, { 2, 1, 1, 2, 1, 1, 2, 1, 2 }, -1)
  add_shapes({ 2, 2, 3, 2, 2, 3 }, { 2, 3, 2 }, 1)
  -- Each special value as a lone Y, against rows that end in a tail; and every pair of values, both ways.
  for cluster = 0, 31 do
    add(function(g)
      local inputs, attrs = operands(g, { 2, 39 }, { 1 }, -1, 8 * cluster)
      inputs.X = g:with_sequences(inputs.X)
      return inputs, attrs
    end, { size = 39, style = 1 })
  end
  for variant = 1, 4 do
    add(function(g)
      local pool = require("opsh.search.ties").pool(g.dtype)
      local count = pool:numel()
      local across, down = pool:broadcast_to { count, count }, pool:reshape { count, 1 }
      local x, y = across, variant == 1 and down or down:broadcast_to { count, count }
      if variant == 3 then
        x, y = y, pool
      elseif variant == 4 then
        -- Rows so short that a vector kernel treats them as a tail.
        x, y = x:reshape { -1, 1 }:broadcast_to { count * count, 3 }, y:reshape { -1, 1 }
      end
      return { X = x, Y = y }
    end, { size = 256, is_long = true })
  end
end

---@param g opsh.Draw
---@return opsh.Values
local function generate(g)
  local shape = g:shape("X", { max_rank = 3 })
  return { X = g:tensor(shape, { special = true }), Y = g:tensor(g:broadcast("Y", shape), { special = true }) }
end

---@type table<string, opsh.Rules>
local rules = {}
for _, name in ipairs { "less_than", "less_equal", "equal", "not_equal", "greater_than", "greater_equal" } do
  rules[name] = { generate = generate, examples = examples }
end
return rules
