-- Search guided by the kernel's own code, whose traced build runs here and is not judged. The result is a list of
-- cases for the real build.
--
-- After some ordinary cases as seeds, the search starts from each find: it tries every other option of each choice, and
-- solves each comparison for the outcomes that it did not have, so conjunctions fall one term at a time. Then the rare
-- paths are varied. Work is counted, not timed.

local Tracer = require "opsh.search.tracer"
local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local small = require "opsh.search.small"
local solve = require "opsh.search.solve"
local vary = require "opsh.search.vary"

local guide = {}

---The shares of the budget after which the seeds, and then solving, must stop.
local SEED_SHARE, SOLVING_SHARE = 0.12, 0.65
---An outcome that never occurred is solved for this often, and one that occurred elsewhere this often.
local MOST_NEW_ATTEMPTS, MOST_CROSSINGS = 6, 3
---A find is solved from if it costs at most this many plain calls.
local SOLVED_CALLS = 12
---From this size on, values must be sharp; and what is added to a threshold to give it a tail.
local LONG, TAIL = 1 << 15, 283

---An outcome of a comparison to be reached.
---@class opsh.Goal
---@field site integer
---@field outcome string
---@field key string
---@field is_new boolean no case has had it
---@field is_constant boolean one side is

---@param tracer opsh.Tracer
---@param find opsh.Find
---@param drawn opsh.Drawn
---@param value integer
---@return opsh.Point? nil unless only that draw changed
local function probe(tracer, find, drawn, value)
  local sketch = tracer:changed(find.space, find.sketch, { [drawn.key] = value }, { most = math.huge })
  local actual = sketch and sketch.recipe.draws[drawn.key]
  local is_usable = sketch
    and actual
    and actual ~= drawn.value
    and sketch.cost < 2 * SOLVED_CALLS * small.unit_cost(find.space)
  local trace = sketch and is_usable and tracer:try(find.space, sketch)
  return trace and { value = actual, distances = solve.distances(trace) } or nil
end

---The outcomes that a find's comparisons did not have, and that are still worth an attempt.
---@param tracer opsh.Tracer
---@param find opsh.Find
---@return opsh.Goal[]
local function goals_of(tracer, find)
  local goals = {}
  for _, comparison in ipairs(find.trace.comparisons) do
    for _, outcome in ipairs(solve.OUTCOMES) do
      local is_new, key = not tracer.outcomes[outcome][comparison.site], comparison.site .. outcome
      local most = is_new and MOST_NEW_ATTEMPTS
        or comparison.is_constant and #find.new_edges > 0 and MOST_CROSSINGS
        or 0
      if not comparison[outcome] and (tracer.attempts[key] or 0) < most then
        local goal = { site = comparison.site, outcome = outcome, key = key }
        table.insert(goals, fields.merge(goal, { is_new = is_new, is_constant = comparison.is_constant }))
      end
    end
  end
  table.sort(goals, function(a, b)
    return a.key < b.key
  end)
  return goals
end

---Tries one solution. A threshold too far away to trace is still checked, a little past it.
---@param tracer opsh.Tracer
---@param find opsh.Find
---@param goal opsh.Goal
---@param pins table<string, integer> of one draw
---@param more table further fields of the wish
local function try_solution(tracer, find, goal, pins, more)
  local space, sketch = find.space, tracer:changed(find.space, find.sketch, pins, more)
  if not sketch then
    return
  elseif sketch.cost < SOLVED_CALLS * small.unit_cost(space) then
    if tracer:try(space, sketch) and not goal.is_new then
      tracer:keep(sketch)
    end
  elseif goal.is_new and tracer:affords(sketch) then
    tracer:try(space, sketch)
  elseif goal.is_new then
    local key, value = next(pins)
    tracer:keep(tracer:changed(space, sketch, { [key] = value + TAIL }, { most = math.huge }) or sketch)
    tracer.attempts[goal.key] = tracer.attempts[goal.key] + MOST_NEW_ATTEMPTS // 2
  end
end

---@param tracer opsh.Tracer
---@param goal opsh.Goal
---@return boolean
local function is_met(tracer, goal)
  return goal.is_new and tracer.outcomes[goal.outcome][goal.site] == true
end

---The cases next to a limit that none meets show nothing new, but a buffer that is a little short fails only there.
---@param tracer opsh.Tracer
---@param find opsh.Find
---@param key string of a draw
---@param nearest integer[] its values
local function keep_nearest(tracer, find, key, nearest)
  for _, value in ipairs(nearest) do
    local sketch = tracer:changed(find.space, find.sketch, { [key] = value }, { most = math.huge })
    if sketch and sketch.cost < SOLVED_CALLS * small.unit_cost(find.space) then
      tracer:keep(sketch)
    end
  end
end

---@param tracer opsh.Tracer
---@param find opsh.Find
---@param drawn opsh.Drawn
---@param goals opsh.Goal[]
local function solve_for(tracer, find, drawn, goals)
  local range = find.space.ranges[drawn.key] or drawn
  local direction = drawn.value < math.min(drawn.high, range.high) and range.step or -range.step
  local points = { base = { value = drawn.value, distances = solve.distances(find.trace) } }
  points.near = probe(tracer, find, drawn, drawn.value + direction)
  points.far = probe(tracer, find, drawn, drawn.value + solve.FAR_STEPS * direction)
  for _, goal in ipairs(goals) do
    local guesses = not is_met(tracer, goal) and solve.values(range, points, goal.site, goal.outcome) or {}
    tracer.attempts[goal.key] = (tracer.attempts[goal.key] or 0) + math.min(#guesses, 1)
    for _, value in ipairs(guesses) do
      local pins, more = { [drawn.key] = value }, value > LONG and { style = floats.INTEGERS, special = false } or {}
      try_solution(tracer, find, goal, pins, more)
      if goal.is_new and not is_met(tracer, goal) then
        -- The other sizes were lowered to save work, and the comparison may be with their product.
        try_solution(tracer, find, goal, pins, fields.merge(more, { most = math.huge }))
      end
      if is_met(tracer, goal) and value > 0 then
        break
      end
    end
    if goal.outcome == "equal" and goal.is_constant and goal.is_new and not is_met(tracer, goal) then
      keep_nearest(tracer, find, drawn.key, solve.straddling(range, points, goal.site))
    end
  end
end

---Lowers the sizes that a find's path does not depend on, so that all that follows from it is cheap.
---@param tracer opsh.Tracer
---@param find opsh.Find
local function reduce(tracer, find)
  for _, drawn in ipairs(find.edge and find.sketch.drawn or {}) do
    for _, size in ipairs(drawn.kind == "size" and { 2, 8 } or {}) do
      local is_lower = (find.sketch.recipe.draws[drawn.key] or 0) > 2 * size * drawn.step
      local sketch = is_lower and tracer:changed(find.space, find.sketch, { [drawn.key] = size * drawn.step })
      local trace = sketch and sketch.cost < find.sketch.cost and tracer:try(find.space, sketch)
      if sketch and trace and fields.index_of(trace.edges, find.edge) then
        find.sketch, find.trace = sketch, trace
      end
    end
  end
end

---@param tracer opsh.Tracer
---@param space opsh.Space
---@param from opsh.Sketch
---@param drawn opsh.Drawn
---@return opsh.Sketch[] that case with each other value of the draw
local function try_options(tracer, space, from, drawn)
  local tried = {}
  for option = drawn.low, math.min(drawn.high, drawn.low + draw.MOST_OPTIONS) do
    local sketch = option ~= drawn.value and tracer:changed(space, from, { [drawn.key] = option })
    if sketch and sketch.cost < SOLVED_CALLS * small.unit_cost(space) then
      tracer:try(space, sketch)
      table.insert(tried, sketch)
    end
  end
  return tried
end

---An option may lead to a further draw, as a window that is not square does to its width.
---@param tracer opsh.Tracer
---@param find opsh.Find
---@param drawn opsh.Drawn
local function try_choice(tracer, find, drawn)
  for _, sketch in ipairs(try_options(tracer, find.space, find.sketch, drawn)) do
    for _, further in ipairs(sketch.drawn) do
      if not (find.sketch.recipe.draws[further.key] or draw.is_wide(further)) then
        try_options(tracer, find.space, sketch, further)
      end
    end
  end
end

---@param tracer opsh.Tracer
---@param find opsh.Find
local function expand(tracer, find)
  reduce(tracer, find)
  local goals = goals_of(tracer, find)
  for _, drawn in ipairs(#goals > 0 and find.sketch.drawn or {}) do
    if tracer.spent > SOLVING_SHARE * tracer.budget then
      return
    elseif draw.is_wide(drawn) then
      solve_for(tracer, find, drawn, goals)
    elseif #find.new_edges > 0 then
      try_choice(tracer, find, drawn)
    end
  end
end

---The rarest path first, and of two equally rare ones the later, which is further into its conjunction.
---@param tracer opsh.Tracer
local function solve_all(tracer)
  local waiting, taken = {}, 0
  while tracer.spent < SOLVING_SHARE * tracer.budget do
    for i = taken + 1, #tracer.finds do
      local find = tracer.finds[i]
      if find.sketch.cost < SOLVED_CALLS * small.unit_cost(find.space) or #tracer.finds < 8 then
        table.insert(waiting, { find = find, commonness = tracer:commonness(find) })
      end
    end
    taken = #tracer.finds
    -- The first find goes first all the same: it is the plainest, and meets the kernel's outermost tests.
    local best = 1
    for i, candidate in ipairs(waiting[1] and waiting[1].find ~= tracer.finds[1] and waiting or {}) do
      best = candidate.commonness <= waiting[best].commonness and i or best
    end
    if not waiting[best] then
      return
    end
    expand(tracer, table.remove(waiting, best).find)
  end
end

---@param tracer opsh.Tracer
---@param seeds opsh.Recipe[]
local function trace_seeds(tracer, seeds)
  local subject = tracer.agenda.subject
  for _, recipe in ipairs(seeds) do
    local space = not recipe.example and subject:space(recipe.dtype)
    local sketch = space and space:sketch(recipe)
    local trace = space and sketch and tracer:try(space, sketch) or not space and tracer:run(recipe)
    if trace then
      tracer:absorb(trace)
      tracer.seed_count = tracer.seed_count + 1
      for _, edge in ipairs(trace.edges) do
        tracer.seed_hits[edge] = (tracer.seed_hits[edge] or 0) + 1
      end
    end
    if tracer.spent > SEED_SHARE * tracer.budget then
      return
    end
  end
end

---@class opsh.GuideOrder
---@field agenda opsh.Agenda
---@field seeds opsh.Recipe[] the cases to start from, the most telling first
---@field plan fun(recipe: opsh.Recipe): opsh.Call?
---@field budget number for tracing
---@field check_budget number for checking the cases that it finds
---@field stop_at? integer the traced call that crashed an earlier search; its case ends this one
---@field is_threaded? boolean

---Adds to the agenda. It must run in a process of its own, in which coverage has started.
---@param order opsh.GuideOrder
---@return table<integer, boolean>? edges nil if the kernel runs no traced code
function guide.search(order)
  local tracer = Tracer.new(order)
  local ok, raised = pcall(function()
    trace_seeds(tracer, order.seeds)
    if tracer.steps > 0 then
      solve_all(tracer)
      vary.all(tracer)
    end
  end)
  if not ok and raised ~= Tracer.STOP then
    error(raised, 0)
  end
  return (tracer.steps > 0 or not ok) and tracer.edges or nil
end

return guide
