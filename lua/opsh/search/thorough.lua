-- What only `--thorough` tries: tensors past 2^31 elements, and every input of a unary float32 kernel.

local costs = require "opsh.search.cost"
local fields = require "opsh.fields"
local large = require "opsh.search.large"
local stretch = require "opsh.search.stretch"

local thorough = {}

local GIANT_ELEMENTS = 1 << 31
---Whole pages in any dtype, and no power of two, so that an offset which wraps lands on other values.
local LONE_PIECE, SHARED_PIECE = 3 << 17, 3 << 16
---The estimate is that of a check, of which running the kernel once takes a small part.
local MOST_GIANT_COST = 1500 * costs.SECOND
local CODES_PER_CASE = 1 << 20

---@param short opsh.Sketch
---@param op opsh.Operator
---@return boolean whether a kernel might read back what it wrote beside the zeros, as a scan does
local function carries_through_filler(short, op)
  local how = assert(short.recipe.stretch)
  for _, slot in ipairs(how.is_zero and op.outputs or {}) do
    if how.axes[slot.name] then
      return true
    end
  end
  return false
end

---Each size alone, where it passes 2^31 itself, and beside other axes, where only offsets do.
---@param agenda opsh.Agenda
---@param space opsh.Space
function thorough.add_giants(agenda, space)
  local subject = agenda.subject
  local beside = require("opsh.search.small").plain_case(agenda, space).draws
  for _, range in ipairs(not space.largest and large.extents_of(space:survey()) or {}) do
    local count = #agenda.runs
    for _, wish in ipairs {
      { piece = LONE_PIECE },
      #space:survey().sizes > 1 and { piece = SHARED_PIECE, draws = beside } or nil,
    } do
      wish = fields.merge(wish, { range = range, elements = GIANT_ELEMENTS, seed = subject.seed .. " giant" })
      local short, long = stretch.plan(subject, space, wish)
      local is_usable = short and long and long.cost <= MOST_GIANT_COST and not carries_through_filler(short, space.op)
      if short and is_usable and stretch.takes_mapped(subject.kernel) then
        short.recipe.stretch.is_mapped = true
        agenda:add { agenda:recipe_of(short, { has_gradient = false }) }
      end
    end
    if #agenda.runs == count and range.high > GIANT_ELEMENTS then
      table.insert(agenda.untried, ("2^31 elements along %s"):format(large.label(range.key)))
    end
  end
end

---@param subject opsh.Subject
---@param space opsh.Space
---@return boolean whether each result depends on one element of the one input
local function is_elementwise(subject, space)
  local extents = large.extents_of(space:survey())
  for _, range in ipairs(extents) do
    local short = stretch.plan(subject, space, { range = range, piece = 5 * range.step, size = 1, seed = "unary" })
    if not short or short.recipe.stretch.is_zero or not short.recipe.stretch.axes[space.op.outputs[1].name] then
      return false
    end
  end
  return #extents > 0 and space:survey().usual.tensor_count == 1
end

---@param agenda opsh.Agenda
---@param space opsh.Space
function thorough.add_all_floats(agenda, space)
  local is_wanted = space.dtype == "float32" and not space.largest and is_elementwise(agenda.subject, space)
  local sketch = is_wanted and large.holding(space, CODES_PER_CASE)
  for first = 0, sketch and (1 << 32) - 1 or -1, CODES_PER_CASE do
    ---@cast sketch opsh.Sketch
    agenda:add { agenda:recipe_of(sketch, { has_gradient = false, first_code = first }) }
  end
end

return thorough
