-- How slow an operator's reference is, and a kernel written in Lua. Three small cases are checked, and their work is
-- counted: the oracle's steps, and Lua's instructions. A plain case gives the cost of a call, a long one that of an
-- element, and one that is equally long in every size that of a term of the innermost loop.

local costs = require "opsh.search.cost"
local large = require "opsh.search.large"
local oracles = require "opsh.oracle"
local steer = require "opsh.search.steer"

local calibrate = {}

---The cost of one step of the oracle on one element, and of one instruction with its share of calls into C.
local STEP_COST, INSTRUCTION_COST = 6, 20
local HOOK_INTERVAL = 20
local LONG, CUBE = 512, 2048
---Choices change the work, as a window's size does, so the rates are a mean over several.
local MOST_ROUNDS = 6

---Up to this cost of an element or a term, Lua's instructions are the harness's own and not a loop's.
local LEAST_LOOP_COST = 100

---Instructions may still vary a little between processes, so they count in steps of the square root of 2.
---@param cost number
---@return number
local function coarse(cost)
  return 2 ^ (math.floor(2 * math.log(cost, 2) + 0.5) / 2)
end

---@param check fun(recipe: opsh.Recipe): any
---@param recipe opsh.Recipe
---@return { oracle: number, lua: number }
local function count(check, recipe)
  local work, hooks, sort = oracles.work(), 0, table.sort
  local function hook()
    hooks = hooks + 1
  end
  -- How long a sort takes depends on the order of a table's keys, which differs from one process to the next.
  rawset(table, "sort", function(...)
    debug.sethook()
    sort(...)
    debug.sethook(hook, "", HOOK_INTERVAL)
  end)
  debug.sethook(hook, "", HOOK_INTERVAL)
  local ok, raised = pcall(check, recipe)
  debug.sethook()
  rawset(table, "sort", sort)
  assert(ok, raised)
  return { oracle = STEP_COST * (oracles.work() - work), lua = INSTRUCTION_COST * HOOK_INTERVAL * hooks }
end

---@param space opsh.Space
---@param pins table<string, integer>
---@param round integer selects the choices
---@return opsh.Sketch
local function probe(space, pins, round)
  local sketch = steer.grant(space, { seed = "calibration " .. round, scale = "one", pins = pins })
  return sketch and steer.fits(sketch) and sketch or assert(space:survey().usual)
end

---@param space opsh.Space
---@param check fun(recipe: opsh.Recipe): any
---@param round integer
---@return table<string, opsh.Rates>? by what was counted; nil if even these cases are large
local function measure(space, check, round)
  local extents, rates = large.extents_of(space:survey()), {}
  local longest = extents[1] and { [extents[(round - 1) % #extents + 1].key] = LONG }
  local least, long = probe(space, {}, round), probe(space, longest or {}, round)
  local cube = probe(space, large.spread(extents, CUBE), round)
  if math.max(long.cost, cube.cost) > costs.SECOND / 10 then
    return nil
  elseif round == 1 then
    -- The first check also loads modules.
    check(least.recipe)
  end
  local base, along, across = count(check, least.recipe), count(check, long.recipe), count(check, cube.recipe)
  for kind, call in pairs(base) do
    local element = math.max(along[kind] - call, 0) / math.max(long.elements - least.elements, LONG / 8)
    local term = math.max(across[kind] - call - element * cube.elements, 0) / math.max(cube.terms, CUBE / 8)
    rates[kind] = { call = call, element = element, term = term }
  end
  return rates
end

---It runs the kernel, so it needs a process of its own.
---@param space opsh.Space
---@param check fun(recipe: opsh.Recipe): any
---@return opsh.Rates
function calibrate.rates(space, check)
  local rounds = #space:survey().choices > 1 and MOST_ROUNDS or math.min(#space:survey().sizes + 1, 2)
  local oracle, lua, rates = {}, {}, {}
  for round = 1, rounds do
    local measured = measure(space, check, round)
    if not measured then
      return costs.USUAL
    end
    for name in pairs(costs.USUAL) do
      oracle[name] = (oracle[name] or 0) + measured.oracle[name] / rounds
      lua[name] = (lua[name] or 0) + measured.lua[name] / rounds
    end
  end
  rates.call = math.max(costs.USUAL.call, oracle.call + coarse(lua.call))
  for _, name in ipairs { "element", "term" } do
    rates[name] = costs.USUAL[name] + oracle[name] + (lua[name] > LEAST_LOOP_COST and coarse(lua[name]) or 0)
  end
  return rates
end

return calibrate
