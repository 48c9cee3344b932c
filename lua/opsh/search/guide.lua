-- Search guided by the kernel's own code, which runs here as its traced twin and is not judged. The result is a list of
-- cases for the real build.
--
-- A case that shows a new edge, or a new outcome of a comparison, is a find. From each find the search tries every
-- other option of each choice, and solves each comparison for the outcomes that it did not have, so conjunctions fall
-- one term at a time. Then each find on a rare path is varied in its sizes and values, and the variations that stay on
-- that path are kept: a fast path gets its own tails. Work is counted, not timed.

local bare = require "opsh.search.bare"
local costs = require "opsh.search.cost"
local coverage = require "opsh.native.coverage"
local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local process = require "opsh.core.process"
local solve = require "opsh.search.solve"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"

local guide = {}

---The cost of one traced call, of each of its elements and of each block that it enters. Where threads make the count
---of blocks vary, a traced call is taken to cost this many times its check.
local CALL_COST, ELEMENT_COST, STEP_COST, THREADED_FACTOR = 1.5e5, 15, 5, 3
---The shares of the budget after which the seeds, and then solving, must stop.
local SEED_SHARE, SOLVING_SHARE = 0.12, 0.65
---An outcome that never occurred is solved for this often, and one that occurred elsewhere this often.
local MOST_NEW_ATTEMPTS, MOST_CROSSINGS = 6, 3
---An edge is rare if at most this share of the seeds reached it.
local RARE = 0.25
local MOST_OPTIONS, MOST_VARIATIONS = 16, 60
---In plain calls: the cost up to which a find is solved from, and that to which free sizes are lowered.
local SOLVED_CALLS, VARIED_CALLS = 12, 8
local STOP = {}

---@class opsh.Find
---@field space opsh.Space
---@field sketch opsh.Sketch
---@field trace opsh.Trace
---@field new_edges integer[]
---@field edge? integer the rarest of them, which stands for its path

---@class opsh.Guide
---@field agenda opsh.Agenda gets the cases to check
---@field plan fun(recipe: opsh.Recipe): opsh.Call?
---@field budget number for tracing
---@field check_budget number
---@field stop_at? integer the traced call that is known to crash
---@field spent number
---@field calls integer
---@field steps integer
---@field edges table<integer, boolean>
---@field outcomes table<string, table<integer, boolean>> by outcome and comparison
---@field attempts table<string, integer> by comparison and outcome
---@field seed_hits table<integer, integer> by edge
---@field seed_count integer
---@field traced table<string, opsh.Trace|false>
---@field finds opsh.Find[]
---@field random opsh.Random
local Guide = {}
Guide.__index = Guide

---@param recipe opsh.Recipe
---@param in_layouts? boolean
---@return opsh.Trace? nil if the kernel declines the case
function Guide:run(recipe, in_layouts)
  self.calls = self.calls + 1
  if self.calls == self.stop_at then
    self.agenda:add { fields.merge(recipe, { cost = 0 }) }
    error(STOP)
  end
  process.progress(self.calls)
  local subject, call = self.agenda.subject, self.plan(recipe)
  self.spent = self.spent + CALL_COST * (recipe.has_gradient and 2 or 1) * (in_layouts and 4 or 1)
  if not call then
    return nil
  end
  local _, kernel = subject:target(recipe.is_backward)
  local settings = { seed = recipe.seed, has_gradient = recipe.has_gradient, in_layouts = in_layouts }
  bare.check(kernel, subject.gradient_kernel, call, settings)
  process.rewind_output(0)
  local trace, elements = coverage.take {}, require("opsh.values").count_elements(call.inputs)
  self.steps = self.steps + trace.steps
  local work = self.is_threaded and THREADED_FACTOR * math.max((recipe.cost or 0) - 2 * costs.USUAL.call, 0)
  self.spent = self.spent + (work or STEP_COST * trace.steps + ELEMENT_COST * elements)
  return trace
end

---@param trace opsh.Trace
---@return integer[] new_edges
---@return boolean is_new whether it has those, or a new outcome
function Guide:absorb(trace)
  local new_edges, has_new_outcome = {}, false
  for _, edge in ipairs(trace.edges) do
    if not self.edges[edge] then
      self.edges[edge] = true
      table.insert(new_edges, edge)
    end
  end
  for _, outcome in ipairs(solve.OUTCOMES) do
    local seen = self.outcomes[outcome]
    for _, comparison in ipairs(trace.comparisons) do
      if comparison[outcome] and not seen[comparison.site] then
        seen[comparison.site], has_new_outcome = true, true
      end
    end
  end
  table.sort(new_edges)
  return new_edges, has_new_outcome or #new_edges > 0
end

---@param space opsh.Space
---@return number the cost of a plain call
local function unit_of(space)
  return require("opsh.search.small").unit_cost(space)
end

---A costly case goes without its gradient.
---@param sketch opsh.Sketch
---@return opsh.Recipe
function Guide:recipe_of(sketch)
  local is_costly = sketch.cost * costs.WITH_GRADIENT > self.check_budget / 3
  return self.agenda:recipe_of(sketch, is_costly and { has_gradient = false } or nil)
end

---Puts a case on the agenda, unless it is there or too costly.
---@param sketch opsh.Sketch
function Guide:keep(sketch)
  local agenda, recipe = self.agenda, self:recipe_of(sketch)
  if agenda.spent + recipe.cost > 2 * self.check_budget then
    agenda:leave_out(agenda.NO_TIME)
  elseif agenda:is_new(sketch) then
    agenda:add { recipe }
  end
end

---Traces a case, once, and keeps it if it is a find.
---@param space opsh.Space
---@param sketch opsh.Sketch
---@return opsh.Trace?
function Guide:try(space, sketch)
  local key = self.agenda.identify(sketch)
  if self.traced[key] ~= nil then
    return self.traced[key] or nil
  end
  local recipe = self:recipe_of(sketch)
  local trace = self:run(recipe)
  self.traced[key] = trace or false
  local new_edges, is_new = self:absorb(trace or { edges = {}, comparisons = {} })
  if trace and is_new then
    table.insert(self.finds, { space = space, sketch = sketch, trace = trace, new_edges = new_edges })
    self:keep(sketch)
    -- Strides, aliasing and alignment have lines of their own.
    local in_layouts = #new_edges > 0 and not recipe.is_brief and self:run(recipe, true)
    self:absorb(in_layouts or trace)
  end
  return trace
end

---@param space opsh.Space
---@param sketch opsh.Sketch
---@param pins table<string, integer>
---@param more? table further fields of the wish
---@return opsh.Sketch? that case with some draws changed, if the kernel takes it
function Guide:changed(space, sketch, pins, more)
  local recipe = sketch.recipe
  local wish = { seed = recipe.seed, style = recipe.style, special = recipe.special, forced = recipe.forced }
  wish.draws, wish.pins, wish.most = recipe.draws, pins, math.max(VARIED_CALLS * unit_of(space), 1.5 * sketch.cost)
  self.spent = self.spent + CALL_COST / 3
  local moved = require("opsh.search.large").grant(space, fields.merge(wish, more))
  local is_usable = moved and steer.fits(moved) and moved.elements <= space.MOST_ELEMENTS
  return moved and is_usable and self.agenda:admits(space, moved) and moved or nil
end

---@param find opsh.Find
---@param drawn opsh.Drawn
---@param value integer
---@return opsh.Point? nil unless only that draw changed
function Guide:probe(find, drawn, value)
  local sketch = self:changed(find.space, find.sketch, { [drawn.key] = value }, { most = math.huge })
  local actual = sketch and sketch.recipe.draws[drawn.key]
  local is_usable = sketch and actual and actual ~= drawn.value and sketch.cost < 2 * SOLVED_CALLS * unit_of(find.space)
  local trace = sketch and is_usable and self:try(find.space, sketch)
  return trace and { value = actual, distances = solve.distances(trace) } or nil
end

---The outcomes that a find's comparisons did not have, and that are still worth an attempt.
---@param find opsh.Find
---@return { site: integer, outcome: string, key: string, is_new: boolean }[]
function Guide:goals(find)
  local goals = {}
  for _, comparison in ipairs(find.trace.comparisons) do
    for _, outcome in ipairs(solve.OUTCOMES) do
      local is_new, key = not self.outcomes[outcome][comparison.site], comparison.site .. outcome
      local most = is_new and MOST_NEW_ATTEMPTS
        or comparison.is_constant and #find.new_edges > 0 and MOST_CROSSINGS
        or 0
      if not comparison[outcome] and (self.attempts[key] or 0) < most then
        table.insert(goals, { site = comparison.site, outcome = outcome, key = key, is_new = is_new })
      end
    end
  end
  table.sort(goals, function(a, b)
    return a.key < b.key
  end)
  return goals
end

---A threshold too far away to trace is still checked, on it and past it.
---@param find opsh.Find
---@param sketch opsh.Sketch
---@param drawn opsh.Drawn
---@return boolean whether that was so
function Guide:keep_untraced(find, sketch, drawn)
  if THREADED_FACTOR * sketch.cost < (self.budget - self.spent) * 0.6 then
    return false
  end
  local value = sketch.recipe.draws[drawn.key] or drawn.value
  self:keep(self:changed(find.space, sketch, { [drawn.key] = value + 283 * drawn.step }) or sketch)
  return true
end

---@param find opsh.Find
---@param drawn opsh.Drawn
---@param goals table[]
function Guide:solve_for(find, drawn, goals)
  local range = find.space.ranges[drawn.key] or drawn
  local direction = drawn.value < math.min(drawn.high, range.high) and range.step or -range.step
  local points = { base = { value = drawn.value, distances = solve.distances(find.trace) } }
  points.near = self:probe(find, drawn, drawn.value + direction)
  points.far = self:probe(find, drawn, drawn.value + solve.FAR_STEPS * direction)
  for _, goal in ipairs(goals) do
    local is_open = not (goal.is_new and self.outcomes[goal.outcome][goal.site])
    local guesses = is_open and solve.values(range, points, goal.site, goal.outcome) or {}
    self.attempts[goal.key] = (self.attempts[goal.key] or 0) + math.min(#guesses, 1)
    for _, value in ipairs(guesses) do
      local is_long = value > 1 << 15
      local style = is_long and { style = floats.INTEGERS, special = false } or nil
      local sketch = self:changed(find.space, find.sketch, { [drawn.key] = value }, style)
      local is_cheap = sketch and sketch.cost < SOLVED_CALLS * unit_of(find.space)
      if sketch and not is_cheap and goal.is_new and self:keep_untraced(find, sketch, drawn) then
        self.outcomes[goal.outcome][goal.site] = true
      elseif sketch and (is_cheap or goal.is_new) and self:try(find.space, sketch) and not goal.is_new then
        self:keep(sketch)
      end
      if goal.is_new and self.outcomes[goal.outcome][goal.site] and value > 0 then
        break
      end
    end
  end
end

---Lowers the sizes that a find's path does not depend on, so that all that follows from it is cheap.
---@param find opsh.Find
function Guide:reduce(find)
  for _, drawn in ipairs(find.edge and find.sketch.drawn or {}) do
    for _, size in ipairs(drawn.kind == "size" and { 2, 8 } or {}) do
      local is_lower = (find.sketch.recipe.draws[drawn.key] or 0) > 2 * size * drawn.step
      local sketch = is_lower and self:changed(find.space, find.sketch, { [drawn.key] = size * drawn.step })
      local trace = sketch and sketch.cost < find.sketch.cost and self:try(find.space, sketch)
      if sketch and trace and fields.index_of(trace.edges, find.edge) then
        find.sketch, find.trace = sketch, trace
      end
    end
  end
end

---@param find opsh.Find
function Guide:expand(find)
  self:reduce(find)
  local goals = self:goals(find)
  for _, drawn in ipairs(#goals > 0 and find.sketch.drawn or {}) do
    if self.spent > SOLVING_SHARE * self.budget then
      return
    elseif drawn.kind == "size" or drawn.kind == "int" and drawn.high * 1.0 - drawn.low >= MOST_OPTIONS then
      self:solve_for(find, drawn, goals)
    elseif #find.new_edges > 0 then
      for option = drawn.low, math.min(drawn.high, drawn.low + MOST_OPTIONS) do
        local sketch = option ~= drawn.value and self:changed(find.space, find.sketch, { [drawn.key] = option })
        if sketch and sketch.cost < SOLVED_CALLS * unit_of(find.space) then
          self:try(find.space, sketch)
        end
      end
    end
  end
end

---@param find opsh.Find
---@return number the share of the seeds that reached its rarest new edge; 2 if it has none
function Guide:commonness(find)
  local least = math.huge
  for _, edge in ipairs(find.new_edges) do
    if (self.seed_hits[edge] or 0) < least then
      least, find.edge = self.seed_hits[edge] or 0, edge
    end
  end
  return math.min(least / math.max(self.seed_count, 1), 2)
end

---The rarest path first, and of two equally rare ones the later, which is further into its conjunction.
function Guide:solve_all()
  local waiting, taken = {}, 0
  while self.spent < SOLVING_SHARE * self.budget do
    for i = taken + 1, #self.finds do
      local find = self.finds[i]
      if find.sketch.cost < SOLVED_CALLS * unit_of(find.space) or #self.finds < 8 and not self.is_threaded then
        table.insert(waiting, { find = find, commonness = self:commonness(find) })
      end
    end
    taken = #self.finds
    -- The first find goes first all the same: it is the plainest, and meets the kernel's outermost tests.
    local best = 1
    for i, candidate in ipairs(waiting[1] and waiting[1].find ~= self.finds[1] and waiting or {}) do
      best = candidate.commonness <= waiting[best].commonness and i or best
    end
    if not waiting[best] then
      return
    end
    self:expand(table.remove(waiting, best).find)
  end
end

---Adding a block keeps a size's remainders, so it tends to keep the path; a small change gives it another tail.
local SIZE_CHANGES = { 1, 2, 3, 5, -1, 7, 8, 16, 27, 32, 64, 67, 256, 283, 512, 1024 }

---@param sketch opsh.Sketch
---@param number integer of the variation
---@return table<string, integer> pins
function Guide:variation(sketch, number)
  local sizes, random, pins = {}, self.random, {}
  for _, drawn in ipairs(sketch.drawn) do
    if drawn.kind == "size" then
      table.insert(sizes, drawn)
    end
  end
  -- First each size gets a block more, then a tail.
  local size = sizes[(number - 1) % math.max(#sizes, 1) + 1]
  if size and number <= 2 * #sizes then
    local change = number <= #sizes and 256 or size.value // 3 | 1
    return { [size.key] = draw.snap(size, size.value + change * size.step) }
  end
  for _ = 1, #sketch.drawn > 0 and random:int(0, 2) or 0 do
    local drawn = sketch.drawn[random:int(1, #sketch.drawn)]
    if drawn.kind == "size" then
      local change = random:uniform() < 0.15 and drawn.value or SIZE_CHANGES[random:int(1, #SIZE_CHANGES)] * drawn.step
      pins[drawn.key] = draw.snap(drawn, drawn.value + change)
    else
      pins[drawn.key] = random:int(drawn.low, drawn.high)
    end
  end
  return pins
end

---@param find opsh.Find
---@param number integer
---@return table the values of a variation: plain or sharp for those that every path gets, then any
function Guide:values_for(find, number)
  local seed, random = ("%s varied %d"):format(find.sketch.recipe.seed, self.calls), self.random
  if find.sketch.elements > 1 << 17 then
    return { seed = seed, style = number % 2 == 1 and floats.INTEGERS or floats.SPARSE, special = false }
  elseif number <= 2 * #find.space:survey().sizes or number % 4 == 0 then
    return { seed = seed, style = floats.PLAIN, special = false }
  elseif number % 4 == 1 and find.space:survey().has_patterns then
    return { seed = seed, style = ({ 2, 4 })[random:int(1, 2)], special = true }
  end
  return { seed = seed, style = random:int(2, #floats.STYLES), special = false }
end

---@param sketch opsh.Sketch
---@return boolean
local function is_empty(sketch)
  for _, shape in pairs(sketch.shapes) do
    if fields.index_of(shape, 0) then
      return true
    end
  end
  return false
end

---@param find opsh.Find its sketch moves along its path
---@param number integer
function Guide:vary(find, number)
  local space, pins = find.space, self:variation(find.sketch, number)
  local sketch = self:changed(space, find.sketch, pins, self:values_for(find, number))
  local is_large = sketch and sketch.cost > 4 * SOLVED_CALLS * unit_of(space)
  if not sketch or is_large and (sketch.cost > 3 * find.sketch.cost or sketch.cost > self.check_budget / 8) then
    return
  end
  -- Past a large threshold, a variation is taken to stay on its path, which saves tracing it.
  local trace = not is_large and self:try(space, sketch)
  if is_large or trace and fields.index_of(trace.edges, find.edge) then
    self:keep(sketch)
    if sketch.cost < 2 * unit_of(space) and not is_empty(sketch) then
      find.sketch = sketch
    end
  end
end

---Round by round, so that every path has its first variations before any has its last. A costly path has fewer.
function Guide:vary_all()
  for number = 1, MOST_VARIATIONS do
    for _, find in ipairs(self.finds) do
      if self.spent > self.budget or self.agenda.spent > self.check_budget then
        return
      end
      find.varied = (find.varied or 0) + 1
      local most = is_empty(find.sketch) and 4 or MOST_VARIATIONS * 4 * unit_of(find.space) / find.sketch.cost
      if self:commonness(find) <= RARE and find.varied <= math.max(most, 4) then
        self:vary(find, find.varied)
      end
    end
  end
end

---@param seeds opsh.Recipe[]
function Guide:trace_seeds(seeds)
  local subject = self.agenda.subject
  for _, recipe in ipairs(seeds) do
    local space = not recipe.example and subject:space(recipe.dtype)
    local sketch = space and space:sketch(recipe)
    local trace = space and sketch and self:try(space, sketch) or not space and self:run(recipe)
    if trace then
      self:absorb(trace)
      self.seed_count = self.seed_count + 1
      for _, edge in ipairs(trace.edges) do
        self.seed_hits[edge] = (self.seed_hits[edge] or 0) + 1
      end
    end
    if self.spent > SEED_SHARE * self.budget then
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
  local search = setmetatable(fields.merge(order), Guide)
  search.spent, search.calls, search.steps, search.seed_count = 0, 0, 0, 0
  search.edges, search.attempts, search.seed_hits, search.traced, search.finds = {}, {}, {}, {}, {}
  search.outcomes, search.random = { equal = {}, above = {}, below = {} }, tensors.random(order.agenda.subject.seed)
  search:absorb(coverage.take {})
  local ok, raised = pcall(function()
    search:trace_seeds(order.seeds)
    if search.steps > 0 then
      search:solve_all()
      search:vary_all()
    end
  end)
  if not ok and raised ~= STOP then
    error(raised, 0)
  end
  return (search.steps > 0 or not ok) and search.edges or nil
end

return guide
