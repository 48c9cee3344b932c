-- The examples that a built-in operator lists for its sweep: shapes and structure that need its author's knowledge.

local check = require "opsh.core.check"
local floats = require "opsh.search.floats"

local examples = {}

---@alias opsh.Maker fun(g: opsh.Draw): opsh.Values, opsh.Attrs?

---@class opsh.ExampleOptions
---@field size? integer its largest axis, for a sweep's `largest`
---@field style? integer only this style of values
---@field is_long? boolean a kernel may need a while, so it is called as few times as possible
---@field has_gradient? boolean a check of the gradient follows the forward one

---@alias opsh.AddExample fun(make: opsh.Maker, options?: opsh.ExampleOptions)

---@class opsh.Example: opsh.ExampleOptions
---@field make opsh.Maker

---@param op opsh.Operator
---@param dtype string
---@return opsh.Example[]
function examples.list(op, dtype)
  local list, own = {}, op:get_rules().examples
  if own then
    own(function(make, options)
      table.insert(list, setmetatable({ make = make }, { __index = options }))
    end, dtype)
  end
  return list
end

---An example runs on plain values and then in another style, which shows a result that is cached by shape or address.
---@param agenda opsh.Agenda
---@param dtype string
---@param is_backward boolean
---@param takes fun(number: integer): boolean
local function add_list(agenda, dtype, is_backward, takes)
  local subject = agenda.subject
  local rotation, count = check.digest(subject.seed) % floats.LAST_MODERATE, 0
  for number, example in ipairs(subject:examples(dtype, is_backward)) do
    local is_wanted = (example.size or 0) <= (subject.largest or math.huge)
    count = count + (is_wanted and 1 or 0)
    if is_wanted and takes(count) then
      local styles, run = { example.style or floats.PLAIN }, {}
      if not (example.style or example.is_long) then
        styles[2] = (number + rotation) % (floats.LAST_MODERATE - 1) + 2
      end
      for i, style in ipairs(styles) do
        run[i] = {
          dtype = dtype,
          draws = {},
          seed = ("%s %s %s %d"):format(subject.seed, is_backward, dtype, number),
          style = style,
          example = number,
          is_backward = is_backward,
          has_gradient = example.has_gradient,
          is_brief = example.is_long,
          cost = example.size or 0,
        }
      end
      agenda:add(run)
    end
  end
end

---@param agenda opsh.Agenda
---@param takes fun(number: integer): boolean whether this part of the sweep has an example
function examples.add(agenda, takes)
  local subject = agenda.subject
  for _, is_backward in ipairs(subject.op.folder and { false, subject.has_gradient or nil } or {}) do
    for i, dtype in ipairs(subject.dtypes) do
      add_list(agenda, dtype, is_backward, function(number)
        return takes(number + i)
      end)
    end
  end
end

return examples
