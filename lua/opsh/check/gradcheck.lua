-- `gradcheck`: a gradient case as a function.

local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local gradient = require "opsh.check.gradient"
local kernels = require "opsh.op.kernel"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local tolerances = require "opsh.tolerance"

local gradcheck = {}

---By default it is the first with a gradient, other than the reference.
---@param op opsh.Operator
---@param name? string
---@return opsh.Kernel
local function choose_kernel(op, name)
  for _, kernel in ipairs(name and { kernels.find(op, name) } or registry.kernels(op)) do
    if registry.gradient_kernel(op, kernel) and (name or kernel ~= registry.REFERENCE) then
      return kernel
    end
  end
  local message = name and ("%s_grad has no kernel named '%s'"):format(op.name, name) or "no kernel has a gradient"
  return errors.raise("NotFound", op.name, message) --[[@as opsh.Kernel]]
end

---@param op_name string|opsh.Operator
---@param inputs opsh.Values
---@param attrs? table the attributes, and any of `kernel`, `wrt` and `tolerance`
---@return boolean passed
---@return string? report
function gradcheck.gradcheck(op_name, inputs, attrs)
  local op = registry.operator(op_name)
  if not registry.gradient(op) then
    errors.raise("Unimplemented", op.name, "it has no gradient")
  elseif type(inputs) ~= "table" or type(attrs or {}) ~= "table" then
    source.raise(nil, "gradcheck takes an operator, a table of inputs by name, and a table of attributes")
  end
  attrs = fields.merge(attrs)
  local kernel, options = choose_kernel(op, attrs.kernel), { seed = "gradcheck" }
  options.wrt = type(attrs.wrt) == "string" and { attrs.wrt } or attrs.wrt
  options.tolerance = attrs.tolerance and tolerances.read(attrs.tolerance, registry.judged_outputs(op))
  for _, name in ipairs(options.wrt or {}) do
    fields.check_word(name, (registry.differentiable(op)), "input with a gradient")
  end
  attrs.kernel, attrs.wrt, attrs.tolerance = nil, nil, nil
  local call, why = require("opsh.contract.adapt").plan(kernel, op, inputs, attrs)
  local function prove()
    return why and { lines = { ("kernel '%s' does not take this call: %s"):format(kernel.name, why) } }
      or gradient.prove(kernel, call --[[@as opsh.Call]], options)
  end
  local verdict = (kernel.run or not op.folder) and require("opsh.contract.direct").contain(prove) or prove()
  if verdict.status == "passed" then
    return true
  end
  return require("opsh.check.dropped").fail("gradcheck", table.concat((verdict.failure or verdict).lines, "\n"))
end

return gradcheck
