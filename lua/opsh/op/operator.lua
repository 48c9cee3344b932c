-- An operator as Lua sees it: its descriptor, callable, with methods to plan a call and to infer shapes.

local core = require "opsh.core.op"
local errors = require "opsh.op.errors"

---What an operator has beyond its descriptor. A built-in one's lie in its folder's check.lua.
---@class opsh.Rules
---@field infer? fun(shapes: opsh.Shapes, attrs: opsh.Attrs): ...
---@field reference? fun(t: opsh.Values, attrs: opsh.Attrs): ...
---@field accepts? table<string, fun(t: opsh.Values, attrs: opsh.Attrs): opsh.Tensor> which elements are right
---@field gradient? fun(op: opsh.Operator, t: opsh.Values, attrs: opsh.Attrs, reverse_pass: function): ... by autograd
---@field generate? fun(g: opsh.Draw): opsh.Values, opsh.Attrs?
---@field bound? fun(call: opsh.Call, expected: opsh.Values): table<string, opsh.Tolerance> nil for moved data
---@field shapes? opsh.Patterns
---@field sizes? table<string, opsh.SizeRule>
---@field values? table<string, opsh.ValueRule>
---@field is_declared? boolean its generator follows from its `shapes`
---@field models? table<string, any>[] cases from real networks, as the values of the generator's named draws
---@field examples? fun(add: opsh.AddExample, dtype: string) lists cases with the structure that a generator would miss
---@field may_accept? fun(call: opsh.Call): boolean whether a user's kernel may accept what the reference refuses
---@field shrink? fun(inputs: opsh.Values, try: fun(inputs: opsh.Values): boolean): boolean in place of cutting axes
---@field as_gradient? fun(kernel: opsh.Kernel): opsh.Kernel for an operator that is its own gradient

---@class opsh.Operator: opsh.Descriptor
---@field rules? opsh.Rules
---@field is_stock? boolean
---@field forward? opsh.Operator for the gradient of a user's operator, that operator
---@field saved? string[] and those of its outputs that the gradient is given
---@overload fun(...): any
local Operator = {}

---A checked call.
---@class opsh.Call
---@field op opsh.Operator
---@field inputs opsh.Values
---@field attrs opsh.Attrs with the defaults filled in
---@field dtype? string nil on a tensor array
---@field outputs opsh.Values uninitialised: they show each output's dtype, shape and LoD

---@param attrs opsh.Attrs
---@return opsh.Attrs
function Operator:with_defaults(attrs)
  local filled = {}
  for _, attr in ipairs(self.attrs) do
    local value = attrs[attr.name]
    if value == nil then
      value = attr.default
    end
    filled[attr.name] = type(value) == "table" and table.move(value, 1, #value, 1, {}) or value
  end
  return filled
end

---@return opsh.Rules
function Operator:get_rules()
  self.rules = self.rules or require("opsh.ops." .. self.folder .. ".check")[self.name] or {}
  return self.rules
end

---The outputs' shapes, by name. A size may be -1, unknown.
---@param shapes opsh.Shapes attributes may stand here too
---@param attrs? opsh.Attrs
---@return opsh.Shapes
function Operator:infer(shapes, attrs)
  if type(self) ~= "table" or not self.handle then
    error("call infer with a colon: ops.NAME:infer { ... }", 2)
  end
  local found, given_attrs = core.infer(self.handle, shapes, attrs)
  return self.folder and found or require("opsh.op.user").infer(self, found, self:with_defaults(given_attrs))
end

---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@param shapes? opsh.Shapes the outputs' shapes, where the caller knows better than a user's shape rule
---@return opsh.Call
function Operator:plan(inputs, attrs, shapes)
  local checked, given_attrs, dtype, outputs = core.plan(self.handle, inputs, attrs)
  local call = { op = self, inputs = checked, attrs = self:with_defaults(given_attrs), dtype = dtype }
  call.outputs = outputs or require("opsh.op.user").allocate(call, shapes)
  return call
end

---@param format string
---@param ... any
function Operator:refuse(format, ...)
  errors.raise("InvalidArgument", self.name, format:format(...))
end

---@param op opsh.Operator
---@return string
local function to_text(op)
  return ("operator %s (help(ops.%s) describes it)"):format(op.name, op.name)
end

---@class opsh.Operators
---@field call_guarded fun(op: opsh.Operator, inputs: opsh.Values, attrs: opsh.Attrs, kernel?: string): opsh.Values
---how `ops` runs a kernel that is not built in; the checks lie above this module, so opsh/init.lua supplies it
local operators = {}

---@param descriptor opsh.Descriptor
---@return opsh.Operator
function operators.new(descriptor)
  local op = descriptor --[[@as opsh.Operator]]
  local call = core.caller(op.handle, function(inputs, attrs, kernel_name)
    return operators.call_guarded(op, inputs, attrs, kernel_name)
  end)
  local function call_defined(_, ...)
    local user = require "opsh.op.user"
    if user.depth > 0 then
      return user.call_within(op, ...)
    end
    return call(op, ...)
  end
  return setmetatable(
    op,
    { __index = Operator, __call = op.folder and call or call_defined, __tostring = to_text, __name = "operator" }
  )
end

return operators
