-- Shrinks a failing case through its generator's draws, so that every candidate is one that it could have drawn.
--
-- Each size is lowered by powers of two, the largest first, which keeps its tail; each other draw is tried at its
-- simplest. A failure may hang on one element, so `g:tensor` does not draw afresh meanwhile: it gives a corner of the
-- tensor that failed, confined to the range that it is now asked for.

local cut = require "opsh.search.cut"
local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local steer = require "opsh.search.steer"

local shrink = {}

---Larger tensors are saved to a file and not read, so plainer values would not help.
local MOST_SIMPLIFIED = 4096
local FACTORS = { 2, 3, 5, 7 }

---@class opsh.Shrinking
---@field space opsh.Space
---@field sketch opsh.Sketch the smallest case that fails so far
---@field kept opsh.Tensor[] the tensors that it drew
---@field still_fails fun(inputs: opsh.Values, attrs: opsh.Attrs, cost: number): boolean
---@field is_spent fun(): boolean
---@field tried table<string, boolean>

---@param kept opsh.Tensor[]
---@param is_from_end boolean
---@return function
local function corners(kept, is_from_end)
  return function(number, shape, dtype)
    local old = kept[number]
    if not old or old:dtype() ~= dtype or old:rank() < #shape then
      return nil
    end
    local missing = old:rank() - #shape
    for axis = 0, old:rank() - 1 do
      local size, wanted = old:size(axis), shape[axis - missing + 1] or 1
      if wanted > size then
        return nil
      elseif wanted < size then
        old = old:slice(axis, is_from_end and size - wanted or 0, is_from_end and size or wanted)
      end
    end
    return old:reshape(shape)
  end
end

---@param state opsh.Shrinking
---@param sketch opsh.Sketch
---@param reuse function
---@return boolean
local function try_case(state, sketch, reuse)
  if state.is_spent() then
    return false
  end
  local inputs, attrs, g = state.space:realize(sketch.recipe, { reuse = reuse })
  if not (inputs and state.still_fails(inputs, attrs, sketch.cost)) then
    return false
  end
  state.sketch, state.kept = sketch, g.tensors
  return true
end

---@param sketch opsh.Sketch
---@return number a measure that every accepted step lowers, so that shrinking ends
local function weight(sketch)
  local total = sketch.elements
  for _, drawn in ipairs(sketch.drawn) do
    total = total + math.abs(drawn.value - (drawn.kind == "int" and draw.snap(drawn, 0) or drawn.low) * 1.0) / 2
  end
  return total
end

---@param state opsh.Shrinking
---@param key string
---@param value integer
---@return boolean
local function try_draw(state, key, value)
  local space = state.space
  local sketch = not state.is_spent() and space:sketch(steer.with_draw(state.sketch, key, value))
  sketch = sketch and steer.repair(space, sketch, { seed = "", pins = { [key] = value } })
  if not (sketch and steer.fits(sketch) and weight(sketch) < weight(state.sketch)) then
    return false
  end
  local signature = steer.signature(sketch)
  if state.tried[signature] then
    return false
  end
  state.tried[signature] = true
  return try_case(state, sketch, corners(state.kept, false))
    or sketch.elements < state.sketch.elements and try_case(state, sketch, corners(state.kept, true))
end

---@param state opsh.Shrinking
---@param drawn opsh.Drawn
---@return boolean
local function lower(state, drawn)
  local key = drawn.key
  -- An empty tensor fails in other ways, so a size that is not 0 stays above it.
  local target = drawn.kind == "choice" and drawn.low or draw.snap(drawn, drawn.kind == "size" and 1 or 0)
  if drawn.value == target or drawn.kind == "size" and drawn.value == 0 then
    return false
  elseif try_draw(state, key, target) then
    return true
  end
  local distance, sign = math.abs(drawn.value * 1.0 - target), drawn.value > target and 1 or -1
  local length, has_shrunk = 1 << math.min(math.floor(math.log(distance, 2)), 62), false
  while length >= drawn.step do
    local value = state.sketch.recipe.draws[key]
    if value and (value - target) * sign > length and try_draw(state, key, value - sign * length) then
      has_shrunk = true
    end
    length = length // 2
  end
  -- A path for the multiples of some other number is only kept by a divisor.
  for _, factor in ipairs(drawn.kind == "size" and FACTORS or {}) do
    local value = state.sketch.recipe.draws[key]
    if value and value % factor == 0 and try_draw(state, key, value // factor) then
      has_shrunk = true
    end
  end
  return has_shrunk
end

---The largest size first, since that makes all later attempts cheaper; then the choices.
---@param sketch opsh.Sketch
---@return string[]
local function keys_in_order(sketch)
  local order, rank = {}, {}
  for i, drawn in ipairs(sketch.drawn) do
    order[i], rank[drawn.key] = drawn.key, (drawn.kind == "size" and drawn.value or 0) - i / 1000
  end
  table.sort(order, function(a, b)
    return rank[a] > rank[b]
  end)
  return order
end

---@param state opsh.Shrinking
local function simplify_values(state)
  for number = 1, #state.kept do
    local leaf = state.kept[number]
    local is_small = leaf:numel() > 0 and leaf:numel() <= MOST_SIMPLIFIED
    for _, candidate in ipairs(is_small and cut.plainer(leaf, false) or {}) do
      if try_case(state, state.sketch, corners(fields.merge(state.kept, { [number] = candidate }), false)) then
        break
      end
    end
  end
end

---Calls `still_fails` on smaller and plainer cases, and goes on from each for which it is true.
---@param space opsh.Space
---@param recipe opsh.Recipe
---@param drawn opsh.Tensor[] the tensors that the recipe drew
---@param still_fails fun(inputs: opsh.Values, attrs: opsh.Attrs, cost: number): boolean
---@param is_spent fun(): boolean
function shrink.draws(space, recipe, drawn, still_fails, is_spent)
  local sketch = assert(space:sketch(recipe))
  local state = { space = space, sketch = sketch, kept = drawn, still_fails = still_fails, is_spent = is_spent }
  state.tried = {}
  repeat
    local has_shrunk = false
    for _, key in ipairs(keys_in_order(state.sketch)) do
      local current = steer.find(state.sketch, key)
      has_shrunk = current and lower(state, current) or has_shrunk
    end
  until not has_shrunk
  simplify_values(state)
end

return shrink
