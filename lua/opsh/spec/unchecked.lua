-- Finds, before anything runs, the gradient kernels that a spec seems to check but does not.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local source = require "opsh.source"

local unchecked = {}

---@param op opsh.Operator one that has a gradient
---@param cases opsh.Case[]
---@return opsh.Kernel? a kernel of the gradient that belongs to no forward kernel, and has no cases of its own
local function find_stray(op, cases)
  local gradient = assert(registry.gradient(op))
  for _, kernel in ipairs(registry.kernels(gradient)) do
    local is_stray = not kernel.skip and not registry.kernel(op, kernel.name)
    for _, case in ipairs(is_stray and cases or {}) do
      is_stray = is_stray and not fields.index_of(case.kernels or {}, kernel)
    end
    if is_stray and registry.scope().own[kernel] then
      return kernel
    end
  end
end

---A sweep passes a kernel that has no gradient, so a gradient under a misspelt name would never run.
---@param cases opsh.Case[] of the file whose scope is current
function unchecked.refuse_stray_gradients(cases)
  for _, case in ipairs(cases) do
    for _, kernel in ipairs(case.kind == "sweep" and registry.gradient(case.operator) and case.kernels or {}) do
      local stray = not registry.gradient_kernel(case.operator, kernel) and find_stray(case.operator, cases)
      if stray then
        local message = "no case checks kernel '%s' of %s_grad: a gradient has the name of its kernel, such as '%s'"
        source.raise(stray.place, message, stray.name, case.op, kernel.name)
      end
    end
  end
end

return unchecked
