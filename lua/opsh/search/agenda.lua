-- The cases that one part of a sweep will check, with what they cost and a count of those that were left out.

local buffers = require "opsh.op.buffers"
local costs = require "opsh.search.cost"
local fields = require "opsh.fields"
local steer = require "opsh.search.steer"

---@class opsh.Agenda
---@field subject opsh.Subject
---@field runs opsh.Recipe[][] the cases of each run one after the other
---@field spent number
---@field seen table<string, boolean>
---@field left_out table<string, integer> by reason
---@field untried string[] what the report should name as not tried
---@field unmet string[] what the sweep asked for and cannot have
local Agenda = {}
Agenda.__index = Agenda

Agenda.TOO_LARGE = "too large"
Agenda.NO_TIME = "beyond the sweep's budget"

---A case is widened from this many elements on, at up to so many times its cost.
local LEAST_WIDENED, MOST_WIDENING = 32, 8

---@param subject opsh.Subject
---@return opsh.Agenda
function Agenda.new(subject)
  local agenda = { subject = subject, runs = {}, spent = 0, seen = {}, left_out = {}, untried = {}, unmet = {} }
  return setmetatable(agenda, Agenda)
end

---@param reason string
---@param count? integer
function Agenda:leave_out(reason, count)
  self.left_out[reason] = (self.left_out[reason] or 0) + (count or 1)
end

---@param sketch opsh.Sketch
---@param op opsh.Operator
---@return integer
function Agenda.longest_axis(sketch, op)
  local longest = 0
  for _, slot in ipairs(op.inputs) do
    longest = math.max(longest, table.unpack(sketch.shapes[slot.name] or {}))
  end
  return longest
end

---Whether a sketch can be checked at all. If not, it is counted, unless it is the user's `largest` that excludes it.
---@param space opsh.Space
---@param sketch? opsh.Sketch
---@param is_exempt? boolean from `largest`
---@return boolean
function Agenda:admits(space, sketch, is_exempt)
  local reason
  if not sketch or sketch.elements > 2 * space.MOST_ELEMENTS then
    reason = Agenda.TOO_LARGE
  elseif sketch.refusal then
    reason = "refused by the shape rule"
  elseif not steer.fits(sketch) then
    reason = "outside what the kernel takes"
  elseif space.longest and not is_exempt and Agenda.longest_axis(sketch, space.op) > space.longest then
    return false
  end
  if reason then
    self:leave_out(reason)
  end
  return not reason
end

---@param sketch opsh.Sketch
---@param changes? table fields of the recipe
---@return opsh.Recipe with its cost
function Agenda:recipe_of(sketch, changes)
  local recipe = fields.merge(sketch.recipe, { has_gradient = self.subject.has_gradient }, changes)
  recipe.elements, recipe.is_brief = sketch.elements, sketch.elements >= costs.BRIEF_ELEMENTS
  recipe.cost = sketch.cost * (recipe.has_gradient and costs.WITH_GRADIENT or 1)
  return recipe
end

---A stride means nothing on an axis of size 1, and that is where the other sizes of a long case are put to save work.
---@param sketch opsh.Sketch
---@param pins? table<string, integer> draws to leave as they are
---@return opsh.Sketch? with such sizes at 2; nil if there are none, or the kernel takes no strides
function Agenda:widened(sketch, pins)
  local subject, wider = self.subject, sketch
  local is_strided = buffers.any(subject.kernel, "strides") or buffers.any(subject.gradient_kernel, "strides")
  for _, drawn in ipairs(is_strided and sketch.elements >= LEAST_WIDENED and sketch.drawn or {}) do
    local is_one = drawn.kind == "size" and drawn.value == 1 and not (pins and pins[drawn.key])
    local moved = is_one and subject:space(sketch.recipe.dtype):sketch(steer.with_draw(wider, drawn.key, 2))
    if
      moved
      and steer.fits(moved)
      and moved.elements > wider.elements
      and moved.cost <= MOST_WIDENING * sketch.cost
    then
      wider = moved
    end
  end
  return wider ~= sketch and wider or nil
end

---The same for cases with the same draws in the same style. Those with patterns differ by their seed too.
---@param sketch opsh.Sketch
---@return string
function Agenda.identify(sketch)
  local recipe = sketch.recipe
  local is_seeded = recipe.special or recipe.forced or #sketch.drawn == 0
  return ("%s %d %s %s"):format(recipe.dtype, recipe.style, steer.signature(sketch), is_seeded and recipe.seed)
end

---@param sketch opsh.Sketch
---@return boolean whether this is the first time that it is asked about
function Agenda:is_new(sketch)
  local key = Agenda.identify(sketch)
  local is_new = not self.seen[key]
  self.seen[key] = true
  return is_new
end

---@param run opsh.Recipe[]
---@return number its cost
function Agenda:add(run)
  local cost = 0
  for _, recipe in ipairs(run) do
    cost = cost + (recipe.cost or 0)
  end
  table.insert(self.runs, run)
  self.spent = self.spent + cost
  return cost
end

---The cheapest first, so that a failure is found early and small.
---@return opsh.Recipe[]
function Agenda:in_order()
  local order, list = {}, {}
  for i in ipairs(self.runs) do
    order[i] = i
  end
  table.sort(order, function(a, b)
    local first, second = self.runs[a][1].cost or 0, self.runs[b][1].cost or 0
    return first < second or first == second and a < b
  end)
  for _, i in ipairs(order) do
    table.move(self.runs[i], 1, #self.runs[i], #list + 1, list)
  end
  return list
end

return Agenda
