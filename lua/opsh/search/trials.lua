-- The list of a sweep's trials. A built-in operator enumerates its own; a user's generator is steered through
-- the edges, so that their coverage does not depend on the seed.

local draw = require "opsh.search.draw"
local edges = require "opsh.search.edges"
local floats = require "opsh.search.floats"

local trials = {}

---@alias opsh.Maker fun(g: opsh.Draw): opsh.Values, opsh.Attrs?

---@class opsh.TrialOptions
---@field size? integer its largest axis, for a sweep's `largest`
---@field style? integer only this style of values
---@field is_long? boolean a kernel may need a while, so it is called as few times as possible
---@field has_gradient? boolean finite differences follow the forward check

---@alias opsh.AddTrial fun(make: opsh.Maker, options?: opsh.TrialOptions)

---@class opsh.SweepTrial
---@field op opsh.Operator
---@field dtype string
---@field make opsh.Maker
---@field seed string
---@field style integer
---@field options opsh.TrialOptions

local USER_BUDGET = 150000

---@param op opsh.Operator
---@param sizes? fun(position: integer, low: integer, high: integer, g: opsh.Draw): integer?
---@return opsh.Maker
local function steered(op, sizes)
  return function(g)
    g.budget, g.others = USER_BUDGET, 1
    g.sizes = sizes and function(position, low, high)
      return sizes(position, low, high, g)
    end
    return op.rules.generate(g)
  end
end

---Some sizes as given, and the others small but mostly above 1, so that strides matter.
---@param op opsh.Operator
---@param fixed table<integer, integer> by position
---@return opsh.Maker
local function focused(op, fixed)
  local product = 1
  for _, size in pairs(fixed) do
    product = product * size
  end
  return steered(op, function(position, _, _, g)
    if fixed[position] then
      return fixed[position]
    end
    local size = product * g.others > 8000 and 1 or g:choose(product > 300 and { 2, 2, 3 } or { 1, 2, 3, 3, 4, 5 })
    g.others = g.others * size
    return size
  end)
end

---One size past a block, and the others past a tile and ragged, for as long as the case stays small.
---@param op opsh.Operator
---@param focus integer
---@param size integer
---@param variant integer
---@return opsh.Maker
local function among_tiles(op, focus, size, variant)
  return steered(op, function(position, _, _, g)
    local other = ({ 9, 17, 5, 19 })[(position + variant) % 4 + 1]
    other = size * g.others * other > 130000 and 2 or other
    g.others = g.others * (position == focus and 1 or other)
    return position == focus and size or other
  end)
end

---The widest range that the generator asks for at each of its `g:size` calls.
---@param op opsh.Operator
---@param dtype string
---@return integer[][]
local function survey(op, dtype)
  local widest = {}
  for round = 1, 12 do
    local g = draw.new(dtype, "survey " .. round, 1)
    pcall(focused(op, {}), g)
    for position, range in ipairs(g.ranges) do
      local known = widest[position] or range
      widest[position] = { math.min(known[1], range[1]), math.max(known[2], range[2]) }
    end
  end
  return widest
end

---@param low integer
---@param high integer
---@return integer[]
local function sizes_within(low, high)
  local sizes = edges.between(low + 2, high - 2)
  for _, size in ipairs { low + 1, low } do
    table.insert(sizes, 1, math.min(size, high))
  end
  return table.move({ math.max(high - 1, low), high }, 1, 2, #sizes + 1, sizes)
end

---@param op opsh.Operator
---@param add opsh.AddTrial
---@param dtype string
local function add_users(op, add, dtype)
  local ranges = survey(op, dtype)
  for position, range in ipairs(ranges) do
    for _, size in ipairs(sizes_within(range[1], range[2])) do
      add(focused(op, { [position] = size }), { size = size, has_gradient = true })
    end
    for style = 2, #floats.STYLES do
      for _, size in ipairs { 6, 67, position == #ranges and 520 or nil } do
        add(focused(op, { [position] = size }), { size = size, style = style, has_gradient = true })
      end
    end
    for i, size in ipairs(#ranges > 2 and { 33, 67, 131, 259, 515, 1027 } or {}) do
      add(among_tiles(op, position, size, i), { size = size, style = 1, has_gradient = true })
    end
    for _, pair in ipairs(position > 1 and edges.PAIRS or {}) do
      local fixed = { [position - 1] = pair[1], [position] = pair[2] }
      add(focused(op, fixed), { size = math.max(pair[1], pair[2]), style = 1, has_gradient = true })
    end
  end
  for _, size in ipairs(#ranges > 2 and { 0, 1, 4, 8, 9, 16, 17, 33, 65 } or {}) do
    local everywhere = steered(op, function()
      return size
    end)
    add(everywhere, { size = size, has_gradient = true })
  end
  for _ = 1, 60 do
    add(steered(op), { has_gradient = true })
  end
end

---Groups of trials, smallest first. The trials of a group have the same shapes and other values, and run one
---after the other, which shows a result that is cached by shape or address.
---@param op opsh.Operator
---@param dtype string
---@param seed string
---@param largest number
---@return opsh.SweepTrial[][]
function trials.list(op, dtype, seed, largest)
  local groups, rotation = {}, require("opsh.core.check").digest(seed) % #floats.STYLES
  local function add(make, options)
    options = options or {}
    local group, number = { size = options.size or 0, order = #groups }, #groups + 1
    local styles = { options.style or 1 }
    styles[2] = not (options.style or options.is_long) and (number + rotation) % (#floats.STYLES - 1) + 2 or nil
    for i, style in ipairs(group.size <= largest and styles or {}) do
      local own_seed = ("%s %s %s %d"):format(seed, op.name, dtype, number)
      group[i] = { op = op, dtype = dtype, make = make, seed = own_seed, style = style, options = options }
    end
    groups[number] = group
  end
  if op.folder then
    op:get_rules().trials(add, dtype)
  else
    add_users(op, add, dtype)
  end
  table.sort(groups, function(a, b)
    return a.size < b.size or a.size == b.size and a.order < b.order
  end)
  return groups
end

---@param trial opsh.SweepTrial
---@return opsh.Values? inputs nil if the case would be too large
---@return opsh.Attrs? attrs
function trials.draw(trial)
  -- A generator may also use the global generators.
  require("opsh.core.tensor").seed(trial.seed .. trial.style)
  math.randomseed(require("opsh.core.check").digest(trial.seed))
  local ok, inputs, attrs = pcall(trial.make, draw.new(trial.dtype, trial.seed, trial.style))
  if not ok and inputs ~= draw.TOO_LARGE then
    error(("the generator of %s failed: %s"):format(trial.op.name, require("opsh.source").text(inputs)), 0)
  elseif ok and type(inputs) ~= "table" then
    error(("the generator of %s must return a table of inputs by name"):format(trial.op.name), 0)
  end
  return ok and inputs or nil, attrs
end

return trials
