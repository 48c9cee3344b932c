-- Turns a wish for some draws into the nearest case that the kernel takes and the budget allows.
--
-- Nothing is known of how a generator makes shapes from its draws, so repair is a local search: for a misfit, each draw
-- is tried at the values that would mend it if the size were that draw, a multiple of it or an offset from it, and a
-- move is kept if it leaves less misfit. The draw that mended a misfit is tried first the next time. Only draws
-- change, so the generator's own relations between sizes always hold.

local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"

local steer = {}

---A wrong rank or a missing input hides other misfits, so mending it is progress even if more of them then show.
local STRUCTURAL_WEIGHT = 100
local MOST_MOVES, MOST_OPTIONS, RESTARTS = 40, 16, 3

---@class opsh.Wish
---@field pins? table<string, integer> draws that change only if they must
---@field draws? table<string, integer> draws that are kept unless that costs too much
---@field most? number the highest cost of a forward check
---@field most_elements? number past which the case is left out
---@field extra? opsh.Domain one more to lie in; the sizes that it names may exceed `largest`
---@field seed string
---@field style? integer
---@field scale? string
---@field special? boolean|"mixed"
---@field forced? opsh.Attrs

---@param sketch opsh.Sketch
---@return number
local function distance(sketch)
  local total = sketch.refusal and STRUCTURAL_WEIGHT or 0
  for _, misfit in ipairs(sketch.misfits) do
    total = total + (misfit.is_structural and STRUCTURAL_WEIGHT or 1)
  end
  return total
end

---@param drawn opsh.Drawn
---@param misfit opsh.Misfit
---@return number[]
local function candidates(drawn, misfit)
  local value, actual, wanted, list = drawn.value, misfit.actual, misfit.wanted, {}
  if actual and wanted and drawn.kind ~= "choice" then
    local step, ratio = misfit.multiple or 1, actual ~= 0 and value * wanted / actual or wanted
    local round = wanted > actual and math.ceil or math.floor
    list = { value + wanted - actual, round(ratio), (value + step - 1) // step * step, wanted }
    -- Where two axes must be equal, either may move.
    list[5] = value == wanted and actual or nil
  end
  if drawn.kind ~= "size" and drawn.high - drawn.low < MOST_OPTIONS then
    for option = drawn.low, drawn.high do
      table.insert(list, option)
    end
  end
  return list
end

---@param sketch opsh.Sketch
---@param key string
---@param value integer
---@return opsh.Recipe
function steer.with_draw(sketch, key, value)
  return fields.merge(sketch.recipe, { draws = fields.merge(sketch.recipe.draws, { [key] = value }) })
end

---@param sketch opsh.Sketch
---@param key string
---@return opsh.Drawn?
function steer.find(sketch, key)
  for _, drawn in ipairs(sketch.drawn) do
    if drawn.key == key then
      return drawn
    end
  end
end

---@param sketch opsh.Sketch
---@return string the same for sketches with the same draws
function steer.signature(sketch)
  local parts = {}
  for i, drawn in ipairs(sketch.drawn) do
    parts[i] = drawn.value
  end
  return table.concat(parts, " ")
end

---@param space opsh.Space
---@param sketch opsh.Sketch
---@param drawn opsh.Drawn
---@param misfit opsh.Misfit
---@param wish opsh.Wish
---@return opsh.Sketch?
local function move(space, sketch, drawn, misfit, wish)
  local tried = { [drawn.value] = true }
  for _, candidate in ipairs(candidates(drawn, misfit)) do
    local value = math.tointeger(candidate) and draw.snap(drawn, math.tointeger(candidate) --[[@as integer]])
    if value and not tried[value] then
      tried[value] = true
      local moved = space:sketch(steer.with_draw(sketch, drawn.key, value), nil, wish.extra)
      if moved and distance(moved) < distance(sketch) then
        return moved
      end
    end
  end
end

---The draws in the order in which they are tried: free ones, then pinned ones, and of each the one that worked before.
---@param sketch opsh.Sketch
---@param pins table<string, integer>
---@param favourite? string
---@return opsh.Drawn[]
local function by_preference(sketch, pins, favourite)
  local free, pinned = {}, {}
  for _, drawn in ipairs(sketch.drawn) do
    local list = pins[drawn.key] and pinned or free
    table.insert(list, drawn.key == favourite and 1 or #list + 1, drawn)
  end
  return table.move(pinned, 1, #pinned, #free + 1, free)
end

---@param space opsh.Space
---@param sketch opsh.Sketch
---@param wish opsh.Wish
---@return opsh.Sketch? with less misfit
local function mend_one(space, sketch, wish)
  local pins = wish.pins or {}
  for _, misfit in ipairs(sketch.misfits) do
    local favourite = space.repairs[misfit.id]
    if favourite and pins[favourite] then
      favourite = space.repairs[misfit.id .. " beside " .. favourite]
    end
    for _, drawn in ipairs(by_preference(sketch, pins, favourite)) do
      local moved = move(space, sketch, drawn, misfit, wish)
      if moved then
        local usual = space.repairs[misfit.id]
        space.repairs[usual and pins[usual] and misfit.id .. " beside " .. usual or misfit.id] = drawn.key
        return moved
      end
    end
  end
end

---@param space opsh.Space
---@param sketch opsh.Sketch
---@param wish opsh.Wish
---@return opsh.Sketch as near to fitting as it got
function steer.repair(space, sketch, wish)
  for _ = 1, MOST_MOVES do
    local moved = sketch.misfits[1] and mend_one(space, sketch, wish)
    if not moved then
      break
    end
    sketch = moved
  end
  return sketch
end

---@param sketch opsh.Sketch
---@param wish opsh.Wish
---@param stuck table<string, boolean>
---@return opsh.Drawn? the free size that is furthest above its least
local function largest_free(sketch, wish, stuck)
  local best, best_ratio = nil, 1
  for _, drawn in ipairs(sketch.drawn) do
    local ratio = drawn.value / math.max(drawn.low, drawn.step)
    if drawn.kind == "size" and not (wish.pins or {})[drawn.key] and not stuck[drawn.key] and ratio > best_ratio then
      best, best_ratio = drawn, ratio
    end
  end
  return best
end

---Lowers the sizes that are not pinned until the case is affordable, or they are all at their least.
---@param space opsh.Space
---@param sketch opsh.Sketch that fits
---@param wish opsh.Wish
---@return opsh.Sketch
local function economise(space, sketch, wish)
  local stuck = {}
  while wish.most and sketch.cost > wish.most do
    local drawn = largest_free(sketch, wish, stuck)
    if not drawn then
      break
    end
    local lower = math.max(drawn.value // drawn.step // 2, 1) * drawn.step
    local moved = space:sketch(steer.with_draw(sketch, drawn.key, lower), nil, wish.extra)
    moved = moved and steer.repair(space, moved, wish)
    if moved and distance(moved) == 0 and moved.cost < sketch.cost then
      sketch = moved
    else
      stuck[drawn.key] = true
    end
  end
  return sketch
end

---@param sketch? opsh.Sketch
---@return boolean
function steer.fits(sketch)
  return sketch ~= nil and distance(sketch) == 0
end

---The case nearest to a wish. It may still not fit, or cost more than was wished.
---@param space opsh.Space
---@param wish opsh.Wish
---@return opsh.Sketch? nil if it is too large to draw
function steer.grant(space, wish)
  local sketch
  for restart = 0, RESTARTS do
    local recipe = { dtype = space.dtype, style = wish.style or 1, scale = wish.scale, special = wish.special }
    recipe.seed = restart == 0 and wish.seed or wish.seed .. " again " .. restart
    if space.sums_products and (recipe.style == floats.WHOLE_RANGE or recipe.style == floats.TOP_BINADE) then
      recipe.style = floats.FACTORS
    end
    recipe.draws = fields.merge(restart == 0 and wish.draws or nil, wish.pins)
    for key, value in pairs(space.ranges and not wish.extra and recipe.draws or {}) do
      recipe.draws[key] = space.ranges[key] and draw.snap(space.ranges[key], value) or value
    end
    recipe.forced = (wish.forced or next(space.forced)) and fields.merge(wish.forced, space.forced) or nil
    local most_elements = wish.most and 4 * wish.most / space.rates.element
    sketch = space:sketch(recipe, most_elements, wish.extra)
      or space:sketch(fields.merge(recipe, { scale = "one", draws = wish.pins or {} }), nil, wish.extra)
    if not sketch then
      return nil
    end
    sketch = steer.repair(space, sketch, wish)
    if steer.fits(sketch) then
      return economise(space, sketch, wish)
    end
  end
  return sketch
end

return steer
