-- Replays the operations that PyTorch recorded, as tensor arithmetic.

local aten = require "opsh.python.aten"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local replay = {}

---@class opsh.RecordedStep
---@field op string one of ATen's, or of the recording's own below
---@field arguments table by name; `{ step = n }` stands for a tensor
---@field results [string, integer[]][] the dtype and shape of each

---@class opsh.Program
---@field steps opsh.RecordedStep[]
---@field outputs (integer|false)[] the step that gives each
---@field has_own_gradient boolean it detaches, or has a backward function

replay.KNOWN = fields.sorted_keys(aten)

---@param x opsh.Tensor
---@param axes integer[]
---@return opsh.Tensor
local function permuted(x, axes)
  for position, axis in ipairs(axes) do
    if axis ~= position - 1 then
      return x:permute(axes)
    end
  end
  return x
end

---@type table<string, fun(a: table, shape: integer[]): opsh.Tensor>
local OWN = {}

function OWN.constant(a)
  return a.value
end

function OWN.copy(a, shape)
  return a.src:broadcast_to(shape)
end

function OWN.rearrange(a)
  return permuted(permuted(a.self, a.before):reshape(a.shape), a.after)
end

---The index counts the sources' elements from 1, and 0 stands for a zero.
function OWN.pick(a)
  local has_zero = a.index:eq(0):any()
  local parts = { has_zero and tensors.zeros({ 1 }, a.sources[1]:dtype()) or nil }
  for _, source in ipairs(a.sources) do
    table.insert(parts, source:reshape { source:numel() })
  end
  return (parts[2] and tensors.concat(parts, 0) or parts[1]):take(0, has_zero and a.index or a.index - 1)
end

---@param x opsh.Tensor
---@param name string PyTorch's, of a dtype
---@param shape integer[]
---@return opsh.Tensor
local function conform(x, name, shape)
  local dtype = name:match "[^.]*$"
  if dtype ~= "float32" and x:dtype() ~= dtype then
    local truncates = values.is_float(x) and values.DTYPES[dtype].kind ~= "float"
    x = dtype == "bool" and x:ne(0) or (truncates and x:trunc() or x):to(dtype)
  end
  return values.same_shape(x:shape(), shape) and x or x:reshape(shape)
end

---Only the steps that an output needs are run.
---@param program opsh.Program
---@param inputs table<string, any>
---@return table outputs
function replay.run(program, inputs)
  local known, outputs = {}, {}
  local value_of
  local function resolve(argument)
    if type(argument) ~= "table" then
      return argument
    elseif argument.step then
      return value_of(argument.step)
    end
    local resolved = {}
    for _, key in ipairs(fields.sorted_keys(argument)) do
      resolved[key] = resolve(argument[key])
    end
    return resolved
  end
  local function compute(step)
    local a, result = resolve(step.arguments), step.results[1]
    if aten[step.op] then
      return { aten[step.op](a, result[2]) }
    end
    local x = step.op == "input" and inputs[a.name] or step.op == "result" and value_of(a.of)[a.position]
    return conform(x or OWN[step.op](a, result[2]), result[1], result[2])
  end
  function value_of(number)
    known[number] = known[number] or compute(program.steps[number])
    return known[number]
  end
  for i, number in ipairs(program.outputs) do
    outputs[i] = number and value_of(number) or nil
  end
  return outputs
end

return replay
