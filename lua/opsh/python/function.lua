-- A Python function's parameters, and the values that it is given for them.

local fields = require "opsh.fields"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"

local functions = {}

---@class opsh.PythonParameter
---@field name? string
---@field kind string as `inspect.Parameter` names it
---@field is_required? boolean

---@class opsh.PythonFunction
---@field interpreter opsh.Interpreter
---@field name string
---@field parameters opsh.PythonParameter[] the named ones
---@field takes_any? boolean it has **kwargs
---@field last_recording? { key: string, program: opsh.Program? }
local Function = {}
Function.__index = Function

---@param interpreter opsh.Interpreter
---@param name string
---@param parameters opsh.PythonParameter[]
---@return opsh.PythonFunction
function functions.new(interpreter, name, parameters)
  local new = setmetatable({ interpreter = interpreter, name = name, parameters = {} }, Function)
  for _, parameter in ipairs(parameters) do
    if parameter.kind == "VAR_KEYWORD" then
      new.takes_any = true
    elseif parameter.kind ~= "VAR_POSITIONAL" then
      table.insert(new.parameters, parameter)
    end
  end
  return new
end

---The names by which the function is called. It gets only what it has a parameter for.
---@param offered string[]
---@param on_request? string[] more names, which **kwargs does not get
---@param taken? integer how many arguments it is given by position
---@return { name: string, positional: string[], keywords: string[] }
function Function:bind(offered, on_request, taken)
  local call = { name = self.name, positional = {}, keywords = self.takes_any and fields.merge(offered) or {} }
  for i = (taken or 0) + 1, #self.parameters do
    local parameter = self.parameters[i]
    local name = parameter.name
    if not (fields.index_of(offered, name) or fields.index_of(on_request or {}, name)) then
      if parameter.is_required then
        local unknown = fields.unknown(name, offered, "slot or attribute")
        source.raise(nil, "the Python function %s has a parameter for an %s", self.name, unknown)
      end
    elseif parameter.kind == "POSITIONAL_ONLY" then
      table.insert(call.positional, name)
    elseif not fields.index_of(call.keywords, name) then
      table.insert(call.keywords, name)
    end
  end
  return call
end

---@param op opsh.Operator
---@return string[] its inputs and attributes
function functions.names_of(op)
  return table.move(fields.names(op.attrs), 1, #op.attrs, #op.inputs + 1, fields.names(op.inputs))
end

---@param bound { name: string, positional: string[], keywords: string[] }
---@param ... table<string, any> values by name
---@return opsh.PythonCall with those that the function takes
function functions.fill(bound, ...)
  local all, call = fields.merge(...), fields.merge(bound, { values = {} })
  for _, names in ipairs { bound.positional, bound.keywords } do
    for _, name in ipairs(names) do
      call.values[name] = all[name]
    end
  end
  return call
end

---Makes it a call for the gradients of the function.
---@param call opsh.PythonCall
---@param gradient opsh.Operator
---@param t opsh.Values the gradient's inputs
---@param is_wanted fun(name: string): any given an output of the gradient
function functions.differentiate(call, gradient, t, is_wanted)
  call.wrt, call.seeds = {}, {}
  for i, slot in ipairs(assert(gradient.forward).outputs) do
    local seed = "d" .. slot.name
    call.seeds[i] = fields.index_of(fields.names(gradient.inputs), seed) and rawget(t, seed) and seed or false
    call.values[seed] = call.seeds[i] and t[seed] or nil
  end
  for _, slot in ipairs(gradient.outputs) do
    local name = slot.name:sub(2)
    if rawget(t, name) and is_wanted(slot.name) then
      call.values[name] = t[name]
      table.insert(call.wrt, name)
    end
  end
end

---@param call opsh.PythonCall for gradients
---@param gradient opsh.Operator
---@param found any[] its results
---@return any ... in the order of the gradient's outputs
function functions.in_gradient_order(call, gradient, found)
  local results = {}
  for i, slot in ipairs(gradient.outputs) do
    results[i] = found[fields.index_of(call.wrt, slot.name:sub(2)) or 0]
  end
  return table.unpack(results, 1, #gradient.outputs)
end

---A loss has rank 0 in Python and shape [1] here.
---@param result any
---@param planned? opsh.Tensor
---@return any
function functions.as_planned(result, planned)
  local is_lone = tensors.is_tensor(result) and result:rank() == 0 and planned and planned:rank() == 1
  return is_lone and assert(planned):numel() == 1 and result:reshape { 1 } or result
end

return functions
