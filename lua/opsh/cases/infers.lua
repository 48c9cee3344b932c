-- An `infers` case: shape inference without data.

local process = require "opsh.core.process"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

---@param shape any
---@return string
local function shape_text(shape)
  local sizes = {}
  for axis, size in ipairs(type(shape) == "table" and shape or {}) do
    sizes[axis] = math.type(size) and math.tointeger(size) or ("%q"):format(tostring(size))
  end
  return type(shape) == "table" and values.shape_text(sizes) or tostring(shape)
end

---@type opsh.CaseRunner
return {
  run = function(unit)
    local case = unit.case
    process.doing "the shape rule"
    local inferred = case.operator:infer(case.given.shapes, case.given.attrs)
    for _, slot in ipairs(case.operator.outputs) do
      local got, expected = inferred[slot.name], case.given.expect[slot.name]
      if expected ~= nil and shape_text(got) ~= shape_text(expected) then
        local summary = "%s is inferred as %s, but `expect` has %s"
        return verdicts.failed("shape", summary, slot.name, shape_text(got), shape_text(expected))
      end
    end
    return verdicts.passed()
  end,
}
