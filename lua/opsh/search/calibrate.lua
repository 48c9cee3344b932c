-- How slow an operator's reference is, and a kernel written in Lua. Three small cases are checked, and their work is
-- counted: the oracle's steps, and Lua's instructions. A plain case gives the cost of a call, a long one that of an
-- element, and one that is equally long in every size that of a term of the innermost loop.

local costs = require "opsh.search.cost"
local large = require "opsh.search.large"
local oracles = require "opsh.oracle"
local steer = require "opsh.search.steer"

local calibrate = {}

---The cost of one step of the oracle on one element, and of one instruction with its share of calls into C.
local STEP_COST, INSTRUCTION_COST = 8, 25
local HOOK_INTERVAL = 100
local LONG, CUBE = 512, 2048

---Instructions vary a little with the order of a table's keys, so they count only if they are many, and coarsely.
---@param cost number
---@param usual number
---@return number
local function coarse(cost, usual)
  return cost > 2 * usual and 2 ^ math.floor(math.log(cost, 2) + 0.5) or 0
end

---@param check fun(recipe: opsh.Recipe): any
---@param recipe opsh.Recipe
---@return { oracle: number, lua: number }
local function count(check, recipe)
  local work, hooks = oracles.work(), 0
  debug.sethook(function()
    hooks = hooks + 1
  end, "", HOOK_INTERVAL)
  local ok, raised = pcall(check, recipe)
  debug.sethook()
  assert(ok, raised)
  return { oracle = STEP_COST * (oracles.work() - work), lua = INSTRUCTION_COST * HOOK_INTERVAL * hooks }
end

---@param space opsh.Space
---@param pins table<string, integer>
---@return opsh.Sketch
local function probe(space, pins)
  local sketch = steer.grant(space, { seed = "calibration", scale = "one", pins = pins })
  return sketch and steer.fits(sketch) and sketch or assert(space:survey().usual)
end

---It runs the kernel, so it needs a process of its own.
---@param space opsh.Space
---@param check fun(recipe: opsh.Recipe): any
---@return opsh.Rates
function calibrate.rates(space, check)
  local extents, usual = large.extents_of(space:survey()), costs.USUAL
  local least = probe(space, {})
  local long, cube =
    probe(space, extents[1] and { [extents[1].key] = LONG } or {}), probe(space, large.spread(extents, CUBE))
  if math.max(long.cost, cube.cost) > costs.SECOND / 10 then
    return usual
  end
  -- The first check also loads modules.
  check(least.recipe)
  local base, along, across = count(check, least.recipe), count(check, long.recipe), count(check, cube.recipe)
  local elements, terms = math.max(long.elements - least.elements, LONG / 8), math.max(cube.terms, CUBE / 8)
  local by_element, by_term = {}, {}
  for kind in pairs(base) do
    by_element[kind] = math.max(along[kind] - base[kind], 0) / elements
    by_term[kind] = math.max(across[kind] - base[kind] - by_element[kind] * cube.elements, 0) / terms
  end
  return {
    call = usual.call + coarse(base.lua / 4, usual.call),
    element = usual.element + by_element.oracle + coarse(by_element.lua, usual.element),
    term = usual.term + by_term.oracle + coarse(by_term.lua, 4 * usual.term),
  }
end

return calibrate
