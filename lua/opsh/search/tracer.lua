-- What the guided search knows: the edges and outcomes that the traced build has shown, and the cases that showed them.
-- A case with a new edge, or a new outcome of a comparison, is a find, and goes on the agenda of the real build.

local bare = require "opsh.search.bare"
local costs = require "opsh.search.cost"
local coverage = require "opsh.native.coverage"
local fields = require "opsh.fields"
local large = require "opsh.search.large"
local process = require "opsh.core.process"
local small = require "opsh.search.small"
local solve = require "opsh.search.solve"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

---The cost of one traced call, of each of its elements and of each block that it enters.
local CALL_COST, ELEMENT_COST, STEP_COST = 1.5e5, 15, 5
---The sizes that a change leaves free are lowered to stay within this many plain calls' cost.
local VARIED_CALLS = 8

---@class opsh.Find
---@field space opsh.Space
---@field sketch opsh.Sketch
---@field trace opsh.Trace
---@field new_edges integer[]
---@field variations integer how many were tried
---@field walked? opsh.Sketch its last variation that is worth building on
---@field options? table[] changes of one choice that are still to be tried
---@field edge? integer the rarest of them, which stands for its path

---@class opsh.Tracer: opsh.GuideOrder
---@field spent number
---@field calls integer
---@field steps integer
---@field density? number the blocks entered for each element or term, as a power of two
---@field edges table<integer, boolean>
---@field outcomes table<string, table<integer, boolean>> by outcome and comparison
---@field attempts table<string, integer> by comparison and outcome
---@field seed_hits table<integer, integer> by edge
---@field seed_count integer
---@field traced table<string, opsh.Trace|false>
---@field finds opsh.Find[]
---@field random opsh.Random
local Tracer = {}
Tracer.__index = Tracer

---Raised at the call that is known to crash.
Tracer.STOP = {}

---@param order opsh.GuideOrder
---@return opsh.Tracer
function Tracer.new(order)
  local tracer = setmetatable(fields.merge(order), Tracer)
  tracer.spent, tracer.calls, tracer.steps, tracer.seed_count = 0, 0, 0, 0
  tracer.edges, tracer.attempts, tracer.seed_hits, tracer.traced, tracer.finds = {}, {}, {}, {}, {}
  tracer.outcomes, tracer.random = { equal = {}, above = {}, below = {} }, tensors.random(order.agenda.subject.seed)
  -- What ran while the spec loaded.
  tracer:absorb(coverage.take {})
  return tracer
end

---The cost of tracing a case, as foreseen from the first one. It also stands in where threads make the count of
---blocks vary from run to run.
---@param sketch? opsh.Sketch
---@return number
function Tracer:foresee(sketch)
  return sketch and STEP_COST * (self.density or 0) * (sketch.elements + sketch.terms) or 0
end

---@param sketch opsh.Sketch
---@return boolean whether a new path is worth tracing there
function Tracer:affords(sketch)
  return self.spent + self:foresee(sketch) + ELEMENT_COST * sketch.elements < 1.5 * self.budget
end

---@param recipe opsh.Recipe
---@param in_layouts? boolean
---@param sketch? opsh.Sketch
---@return opsh.Trace? nil if the kernel declines the case
function Tracer:run(recipe, in_layouts, sketch)
  self.calls = self.calls + 1
  if self.calls == self.stop_at then
    self.agenda:add { fields.merge(recipe, { cost = 0 }) }
    error(Tracer.STOP)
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
  local trace, elements = coverage.take {}, values.count_elements(call.inputs)
  self.steps = self.steps + trace.steps
  if sketch and not self.density and trace.steps > 0 then
    self.density = 2 ^ math.floor(math.log(trace.steps / (sketch.elements + sketch.terms + 1), 2))
  end
  self.spent = self.spent
    + ELEMENT_COST * elements
    + (self.is_threaded and self:foresee(sketch) or STEP_COST * trace.steps)
  return trace
end

---@param trace opsh.Trace
---@return integer[] new_edges
---@return boolean is_new whether it has those, or a new outcome
function Tracer:absorb(trace)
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

---A costly case goes without its gradient.
---@param sketch opsh.Sketch
---@return opsh.Recipe
function Tracer:recipe_of(sketch)
  local is_costly = sketch.cost * costs.WITH_GRADIENT > self.check_budget / 3
  return self.agenda:recipe_of(sketch, is_costly and { has_gradient = false } or nil)
end

---Puts a case on the agenda, unless it is there or too costly.
---@param sketch opsh.Sketch
function Tracer:keep(sketch)
  local agenda, recipe = self.agenda, self:recipe_of(sketch)
  if agenda.spent + recipe.cost > 2 * self.check_budget then
    agenda:leave_out(agenda.NO_TIME)
  elseif agenda:is_new(sketch) then
    agenda:add { recipe }
    local wider = agenda:widened(sketch)
    if wider and agenda:is_new(wider) then
      agenda:add { self:recipe_of(wider) }
    end
  end
end

---Traces a case, once, and keeps it if it is a find.
---@param space opsh.Space
---@param sketch opsh.Sketch
---@return opsh.Trace?
function Tracer:try(space, sketch)
  local key = self.agenda.identify(sketch)
  if self.traced[key] ~= nil then
    return self.traced[key] or nil
  end
  local recipe = self:recipe_of(sketch)
  local trace = self:run(recipe, false, sketch)
  self.traced[key] = trace or false
  local new_edges, is_new = self:absorb(trace or { edges = {}, comparisons = {} })
  if trace and is_new then
    table.insert(self.finds, { space = space, sketch = sketch, trace = trace, new_edges = new_edges, variations = 0 })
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
function Tracer:changed(space, sketch, pins, more)
  local recipe = sketch.recipe
  local wish = { seed = recipe.seed, style = recipe.style, special = recipe.special, forced = recipe.forced }
  wish.draws, wish.pins, wish.most =
    recipe.draws, pins, math.max(VARIED_CALLS * small.unit_cost(space), 1.5 * sketch.cost)
  self.spent = self.spent + CALL_COST / 3
  local moved = large.grant(space, fields.merge(wish, more))
  local is_usable = moved and steer.fits(moved) and moved.elements <= space.MOST_ELEMENTS
  return moved and is_usable and self.agenda:admits(space, moved) and moved or nil
end

---@param find opsh.Find
---@return number the share of the seeds that reached its rarest new edge; 2 if it has none
function Tracer:commonness(find)
  local least = math.huge
  for _, edge in ipairs(find.new_edges) do
    if (self.seed_hits[edge] or 0) < least then
      least, find.edge = self.seed_hits[edge] or 0, edge
    end
  end
  return math.min(least / math.max(self.seed_count, 1), 2)
end

return Tracer
