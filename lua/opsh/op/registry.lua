-- The operators and kernels in sight. Each spec has a scope of its own, so that what it declares cannot change
-- the verdicts of another.

local core = require "opsh.core.op"
local fields = require "opsh.fields"
local operator = require "opsh.op.operator"

local registry = {}

---@class opsh.Kernel: opsh.given.Kernel
---@field run? fun(t: opsh.Values, attrs: opsh.Attrs, n: table): ... only a user's kernel has one
---@field buffers? table<string, opsh.Buffer>
---@field wrt? string[] always a list
---@field values? table<string, opsh.ValueRule>
---@field tolerance? opsh.StatedTolerance
---@field inherits_dtypes? boolean
---@field is_derived? boolean a gradient by autograd, which is given every input of its forward kernel
---@field place? opsh.Place
---@field key? string names a user's kernel within its scope
---@field route? opsh.Place[] the calls that declared it
---@field origin? string the same for one declaration in every process

---@class opsh.Scope
---@field operators table<string, opsh.Operator> users' operators
---@field kernels table<opsh.Operator, opsh.Kernel[]> users' kernels
---@field own table<opsh.Operator|opsh.Kernel, boolean> what was declared here rather than inherited
---@field is_spec? boolean a spec may declare a name once; a script or the REPL may declare it again

registry.REFERENCE = { name = "reference", arrays = true }
registry.TUNED = { name = "tuned", arrays = true }

---Users know this table as `ops`.
---@type table<string, opsh.Operator>
registry.ops = {}
for _, descriptor in ipairs(core.builtins()) do
  registry.ops[descriptor.name] = operator.new(descriptor)
end

---@type opsh.Scope
local current = { operators = {}, kernels = {}, own = {} }

---@param parent? opsh.Scope by default the current one
---@return opsh.Scope
function registry.new_scope(parent)
  parent = parent or current
  local scope = { operators = fields.merge(parent.operators), kernels = {}, own = {} }
  for op, kernels in pairs(parent.kernels) do
    scope.kernels[op] = fields.merge(kernels)
  end
  return scope
end

---@param scope opsh.Scope
function registry.enter(scope)
  for name in pairs(current.operators) do
    registry.ops[name] = nil
  end
  current = scope
  for name, op in pairs(scope.operators) do
    registry.ops[name] = op
  end
end

---@return opsh.Scope
function registry.scope()
  return current
end

---The stock operators lie above this module, so opsh/init.lua supplies them.
---@class opsh.StockSource
---@field names table<string, any>
---@field define fun(name: string) declares that operator in the current scope
---@type opsh.StockSource
registry.stock_source = { names = {}, define = error }

---@param name any
---@return string? the stock operator that has this name, or whose gradient has
local function stock_family_head(name)
  local head = type(name) == "string" and name:gsub("_grad$", ""):gsub("_grad$", "")
  return registry.stock_source.names[head] and head or nil
end

---Each is defined on first use, with its gradients, and outside every spec's scope.
---@type table<string, opsh.Operator>
registry.stock = setmetatable({}, {
  __index = function(defined, name)
    local head = stock_family_head(name)
    if head and not rawget(defined, head) then
      local outer, scope = current, { operators = {}, kernels = {}, own = {} }
      registry.enter(scope)
      local ok, raised = pcall(registry.stock_source.define, head)
      registry.enter(outer)
      for op_name, op in pairs(ok and scope.operators or error(raised, 0)) do
        defined[op_name], op.is_stock = op, true
      end
    end
    return rawget(defined, name)
  end,
})

-- A user's operator hides the stock one of its name, and that one's gradients.
setmetatable(registry.ops, {
  __index = function(ops, name)
    local head = stock_family_head(name)
    return head and not rawget(ops, head) and not rawget(ops, (name:gsub("_grad$", ""))) and registry.stock[name] or nil
  end,
})

---@return string[] the names of all operators in sight, sorted, but not those of stock gradients
function registry.names()
  return fields.sorted_keys(fields.merge(registry.stock_source.names, registry.ops))
end

---@param name any an operator or its name
---@return opsh.Operator
function registry.operator(name)
  name = type(name) == "table" and name.handle and name.name or name
  if not registry.ops[name] then
    fields.check_word(name, registry.names(), "operator")
  end
  return registry.ops[name]
end

---@param op opsh.Operator
function registry.add_operator(op)
  current.operators[op.name], registry.ops[op.name], current.own[op] = op, op, true
end

---Replaces a user's kernel of the same name.
---@param op opsh.Operator
---@param kernel opsh.Kernel
function registry.add_kernel(op, kernel)
  kernel.key, kernel.route = ("%s\0%s"):format(op.name, kernel.name), require("opsh.source").route()
  local kernels = current.kernels[op] or {}
  kernels[fields.index_of(fields.names(kernels), kernel.name) or #kernels + 1] = kernel
  current.kernels[op], current.own[kernel] = kernels, true
end

---@param op opsh.Operator
---@return opsh.Kernel[]
function registry.kernels(op)
  local users = current.kernels[op] or {}
  -- A gradient's reference may need inputs that its kernels do not, so beside those it runs only when it is named.
  local own = op.forward and users[1] and {} or { registry.REFERENCE }
  local kernels = op.folder and { registry.REFERENCE, registry.TUNED } or own
  return table.move(users, 1, #users, #kernels + 1, kernels)
end

---@param op opsh.Operator
---@param name string
---@return opsh.Kernel?
function registry.kernel(op, name)
  if name == registry.REFERENCE.name then
    return registry.REFERENCE
  end
  for _, kernel in ipairs(registry.kernels(op)) do
    if kernel.name == name then
      return kernel
    end
  end
end

---@param op opsh.Operator
---@return opsh.Operator?
function registry.gradient(op)
  local is_hidden = op.is_stock and registry.ops[op.name] ~= op
  return (is_hidden and registry.stock or registry.ops)[op.name .. "_grad"]
end

---The slots of `op` for which the gradient's `slots` have a "d" counterpart.
---@param own opsh.Slot[]
---@param slots opsh.Slot[]
---@return string[]
local function with_gradients(own, slots)
  local names = {}
  for _, slot in ipairs(own) do
    for _, counterpart in ipairs(slots) do
      names[#names + 1] = counterpart.name == "d" .. slot.name and slot.name or nil
    end
  end
  return names
end

---@param op opsh.Operator one that has a gradient
---@return string[] inputs that get a gradient
---@return string[] outputs that have one
function registry.differentiable(op)
  local gradient = assert(registry.gradient(op))
  return with_gradients(op.inputs, gradient.outputs), with_gradients(op.outputs, gradient.inputs)
end

---@param op opsh.Operator
---@return string[] its outputs and its gradient's, which a tolerance may name
function registry.judged_outputs(op)
  local names, gradient = fields.names(op.outputs), registry.gradient(op)
  return gradient and table.move(fields.names(gradient.outputs), 1, #gradient.outputs, #names + 1, names) or names
end

---The kernel of the gradient operator that has a forward kernel's name. A sweep checks no other.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Kernel?
function registry.declared_gradient_kernel(op, kernel)
  local gradient = registry.gradient(op)
  return gradient and registry.kernel(gradient, kernel.name)
end

---The same, or else the forward kernel itself where an operator is its own gradient.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Kernel?
function registry.gradient_kernel(op, kernel)
  local declared = registry.declared_gradient_kernel(op, kernel)
  if not declared and registry.gradient(op) and op:get_rules().as_gradient then
    return op:get_rules().as_gradient(kernel)
  end
  return declared
end

return registry
