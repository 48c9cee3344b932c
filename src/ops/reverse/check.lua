-- The sweeps of reverse and its gradient. Both move data, so neither has an error bound.

local tensors = require "opsh.core.tensor"

---Random bits tell any two places apart, and include NaNs whose payloads must survive.
---@param g opsh.Draw
---@param shape integer[]
---@return opsh.Tensor
local function elements(g, shape)
  return g.dtype == "bool" and g:tensor(shape) or g.random:bits(shape, g.dtype)
end

---The axes whose bits are set, in any order and counted from either end.
---@param g opsh.Draw
---@param rank integer
---@param mask integer
---@return integer[]
local function axes_of(g, rank, mask)
  local axes = {}
  for axis = 0, rank - 1 do
    if mask >> axis & 1 == 1 then
      table.insert(axes, g.random:int(1, #axes + 1), axis - rank * g.random:int(0, 1))
    end
  end
  return axes
end

---@param add_shape fun(shape: integer[], mask: integer, options?: opsh.ExampleOptions)
local function add_sizes(add_shape)
  local edges = require "opsh.search.edges"
  for i, size in ipairs(edges.SIZES) do
    local inner = ({ 3, 2, 4, 5 })[i % 4 + 1]
    add_shape({ size }, 1)
    add_shape({ 3, size }, 2 | i % 2)
    add_shape({ 2, size }, 1)
    add_shape({ size, inner }, 1)
    add_shape({ size, inner }, 2)
    add_shape(i % 2 == 0 and { 2, size, 2 } or { size, 2, 2 }, i % 7 + 1)
  end
  for i, pair in ipairs(edges.PAIRS) do
    add_shape(pair, i % 3 + 1)
  end
  for i, size in ipairs(edges.LONG) do
    add_shape({ size }, 1, { is_long = true })
    add_shape({ size, 2 }, i, { is_long = true })
  end
  add_shape({ 130, 517, 5 }, 5, { is_long = true })
end

---@param slot string
---@return fun(add: opsh.AddExample)
local function examples_on(slot)
  return function(add)
    local function add_shape(shape, mask, options)
      options = options or { style = 1 }
      options.size = math.max(table.unpack(shape))
      add(function(g)
        return { [slot] = elements(g, shape) }, { axis = axes_of(g, #shape, mask) }
      end, options)
    end
    add_sizes(add_shape)
    for _, shape in ipairs {
      { 5 },
      { 3, 4 },
      { 2, 3, 4 },
      { 3, 1, 2 },
      { 1, 1, 1 },
      { 2, 0, 3 },
      { 3, 2, 4, 3 },
      { 2, 3, 1, 2, 3 },
    } do
      for mask = 1, (1 << #shape) - 1 do
        add_shape(shape, mask, {})
      end
    end
    for number = 0, 59 do
      add(function(g)
        local rank = 5 + number % 5
        local shape = {}
        for axis = 1, rank do
          shape[axis] = g:choose(rank > 7 and { 1, 2, 2, 2, 3 } or { 1, 2, 2, 3, 3 })
        end
        return { [slot] = elements(g, shape) }, { axis = axes_of(g, rank, g.random:int(1, (1 << rank) - 1)) }
      end, { size = 3 })
    end
    for _, axis in ipairs { { 0, 0 }, { 1, -1 }, { -2, 1, 0 }, { 1, 1, 1 } } do
      add(function(g)
        return { [slot] = g:with_sequences(elements(g, { 3, 4 })) }, { axis = axis }
      end, { size = 4 })
    end
    for count = 0, 4 do
      add(function(g)
        local items = {}
        for i = 1, count do
          items[i] = g:with_sequences(elements(g, { g:int(0, 4), i }))
        end
        return { [slot] = tensors.array(items) }, { axis = { 0 } }
      end, { size = 4 })
    end
  end
end

---@param g opsh.Draw
---@return opsh.Values, opsh.Attrs
local function generate(g)
  local shape = g:shape "X"
  local axis = g:attr("axis", function()
    return axes_of(g, #shape, g:int(1, (1 << #shape) - 1))
  end)
  return { X = g:tensor(shape, { special = true }) }, { axis = axis }
end

---@param kernel opsh.Kernel
---@return opsh.Kernel
local function as_gradient(kernel)
  local function renamed(user_function)
    return function(t, attrs, n)
      local slots = { X = t.dOut, Out = t.dX }
      return user_function(slots, attrs, n) or slots.Out
    end
  end
  local supports = kernel.supports and function(t, attrs, n)
    return kernel.supports({ X = t.dOut }, attrs, n)
  end
  return require("opsh.fields").merge(kernel, { run = renamed(kernel.run), supports = supports })
end

---@type table<string, opsh.Rules>
return {
  reverse = { generate = generate, examples = examples_on "X", as_gradient = as_gradient },
  reverse_grad = { examples = examples_on "dOut" },
}
