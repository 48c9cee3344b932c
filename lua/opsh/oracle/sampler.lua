-- Runs a reference near one point, to measure how far its outputs move with its inputs, its settings and its rounding.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local nodes = require "opsh.trace.node"
local precisions = require "opsh.oracle.precision"
local process = require "opsh.core.process"
local rounds = require "opsh.oracle.rounds"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

---Pairs of runs: with equal values moved alike, with each element moved apart, and with directed rounding.
local VALUE_PAIRS, ELEMENT_PAIRS, ROUNDING_PAIRS = 2, 3, 4
---The first pairs with directed rounding set the inputs' last bits, one way and then the other.
local ALTERNATING_PAIRS = 2
---Inputs are first moved this far, to fill the low bits that float64 would otherwise add exactly.
local LOW_BITS = 2 ^ -30
---This many elements of each input are moved, to count the outputs that depend on one.
local COUNTED_ELEMENTS = 4
---One element of a Lua loop costs about as much as this many steps of a trace.
local STEPS_PER_ELEMENT = 16

---The reference around one point.
---@class opsh.Sampler
---@field call opsh.Call
---@field inputs opsh.Values floating ones in float64
---@field expected opsh.Values
---@field random opsh.Random
local Sampler = {}
Sampler.__index = Sampler

---@param call opsh.Call
---@param inputs opsh.Values
---@return opsh.Values
function Sampler.evaluate(call, inputs)
  process.doing("the reference of " .. call.op.name)
  nodes.charge((values.count_elements(inputs) + values.count_elements(call.outputs)) * STEPS_PER_ELEMENT)
  return user.evaluate(call, inputs)
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Sampler
function Sampler.new(call, kernel)
  local inputs = values.map_all(rounds.plain(call.inputs, kernel), values.widen)
  local sampler =
    { call = call, inputs = inputs, expected = Sampler.evaluate(call, inputs), random = tensors.random(0) }
  return setmetatable(sampler, Sampler)
end

---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@return opsh.Values the expected ones if the reference refuses, as at the edge of its domain
function Sampler:outputs_at(inputs, attrs)
  local ok, outputs = pcall(Sampler.evaluate, attrs and fields.merge(self.call, { attrs = attrs }) or self.call, inputs)
  if outputs == nodes.TOO_LARGE then
    check.round_toward "nearest"
    error(outputs)
  end
  return ok and outputs or self.expected
end

---@param move fun(input: opsh.Tensor): opsh.Tensor
---@return opsh.Values
function Sampler:moved(move)
  local moved = {}
  for _, name in ipairs(fields.sorted_keys(self.inputs)) do
    local input = self.inputs[name]
    moved[name] = values.is_float(input) and values.with_lod_of(move(input), input) or input
  end
  return moved
end

---@param a opsh.Tensor
---@param b opsh.Tensor
---@return opsh.Tensor 0 where both are NaN, and infinite where one is
local function distance(a, b)
  a, b = a:to "float64", b:to "float64"
  local gap = (a - b):abs()
  return tensors.where(a:eq(b) | a:isnan() & b:isnan(), 0, tensors.where(gap:isnan(), math.huge, gap))
end

---@param reach opsh.Values raised in place
---@param measure fun(name: string): opsh.Tensor
function Sampler:raise(reach, measure)
  for name in pairs(self.expected) do
    reach[name] = reach[name] and reach[name]:maximum(measure(name)) or measure(name)
  end
end

---@param reach opsh.Values raised in place
---@param outputs opsh.Values
function Sampler:raise_to(reach, outputs)
  self:raise(reach, function(name)
    return distance(outputs[name], self.expected[name])
  end)
end

---Ties and round numbers, which are often thresholds, stay as they are. So this finds the jumps that rounding can tip.
---@param amplitude number
---@return opsh.Values
function Sampler:reach_of_values(amplitude)
  local reach = {}
  for seed = 1, VALUE_PAIRS do
    for _, sign in ipairs { 1, -1 } do
      self:raise_to(
        reach,
        self:outputs_at(self:moved(function(input)
          return check.jitter(input, sign * amplitude, seed, true)
        end))
      )
    end
  end
  return reach
end

---Calls `measure` with the outputs at two opposite random moves of every element.
---@param amplitude number
---@param count integer of pairs
---@param measure fun(up: opsh.Tensor, down: opsh.Tensor, expected: opsh.Tensor): opsh.Tensor
---@return opsh.Values the largest measures
function Sampler:over_pairs(amplitude, count, measure)
  local reach = {}
  for seed = 1, count do
    local sides = {}
    for side, sign in ipairs { 1, -1 } do
      local random = tensors.random(seed)
      sides[side] = self:outputs_at(self:moved(function(input)
        return input * (1 + (random:rand(input:shape()) - 0.5) * (2 * sign * amplitude))
      end))
    end
    self:raise(reach, function(name)
      return measure(sides[1][name], sides[2][name], self.expected[name])
    end)
  end
  return reach
end

---A jump at the point itself lies on one side only.
---@param up opsh.Tensor
---@param down opsh.Tensor
---@param expected opsh.Tensor
---@return opsh.Tensor
local function smooth_part(up, down, expected)
  return distance(up, expected):minimum(distance(down, expected))
end

---@param amplitude number
---@return opsh.Values
function Sampler:reach_of_elements(amplitude)
  return self:over_pairs(amplitude, ELEMENT_PAIRS, smooth_part)
end

---Over so short a way the function is straight, and what bends it is its own rounding.
---@param up opsh.Tensor
---@param down opsh.Tensor
---@param expected opsh.Tensor
---@return opsh.Tensor
local function bend(up, down, expected)
  return distance(up:to "float64" - expected, expected:to "float64" - down):minimum(smooth_part(up, down, expected))
end

---A sum of two numbers is exact half the time, and then shows no error. It is not if their last bits differ.
---@param input opsh.Tensor float64
---@param phase integer
---@return opsh.Tensor whose last bits alternate along every axis
local function with_alternating_bits(input, phase)
  local parity, shape = tensors.full({}, phase, "int64"), input:shape()
  for _, size in ipairs(shape) do
    local along = parity:shape()
    table.insert(along, 1)
    parity = parity:reshape(along) + tensors.arange(size, "int64")
  end
  local altered = (input:view "int64" & ~1 | parity & 1):view "float64"
  return tensors.where(input:isfinite() & input:ne(0), altered, input)
end

---The reference's own error in float64.
---@return opsh.Values
---@return boolean is_hidden directed rounding changed nothing
function Sampler:own_error()
  local reach, is_hidden = {}, true
  for seed = 1, ROUNDING_PAIRS do
    local phase = seed
    local inputs = self:moved(function(input)
      local filled = check.jitter(input, LOW_BITS, seed)
      phase = phase + 1
      return seed <= ALTERNATING_PAIRS and with_alternating_bits(filled, phase) or filled
    end)
    check.round_toward "up"
    local up = self:outputs_at(inputs)
    check.round_toward "down"
    local down = self:outputs_at(inputs)
    check.round_toward "nearest"
    self:raise(reach, function(name)
      is_hidden = is_hidden and check.same_bits(up[name], down[name])
      return distance(up[name], down[name])
    end)
    if is_hidden then
      return self:over_pairs(LOW_BITS, ROUNDING_PAIRS, bend), true
    end
  end
  return reach, false
end

---If one element of an input changes c of an output's elements, each of those depends on about c times as many inputs
---as there are for each output.
---@return table<string, number> by output, how many terms an element is taken to sum
function Sampler:count_terms()
  local terms = {}
  for _, slot in ipairs(fields.sorted_keys(self.inputs)) do
    local input = self.inputs[slot]
    local count = values.is_float(input) and math.min(input:numel(), COUNTED_ELEMENTS) or 0
    if count > 0 and input:numel() > 1 then
      local moved = input:copy()
      for _ = 1, count do
        local flat, index = moved:reshape(-1), self.random:int(0, input:numel() - 1)
        flat:set(index, flat:get(index) * (1 + LOW_BITS) + values.DTYPES.float32.tiny)
      end
      for name, output in pairs(self:outputs_at(fields.merge(self.inputs, { [slot] = moved }))) do
        local changed = distance(output, self.expected[name]):ne(0):sum()
        local estimate = changed / count * input:numel() / math.max(output:numel(), 1)
        local is_coupled = estimate > 1 or output:numel() < input:numel()
        terms[name] = math.max(terms[name] or 0, is_coupled and math.max(estimate, table.unpack(input:shape())) or 0)
      end
    end
  end
  return terms
end

---How far the outputs move when the kernel rounds an attribute, or breaks the ties of its `rounds` otherwise.
---@param kernel opsh.Kernel
---@param precision opsh.Precision
---@return opsh.Values
function Sampler:reach_of_settings(kernel, precision)
  local reach = {}
  self:raise_to(reach, self.expected)
  for _, name in ipairs(precisions.inexact_attrs(self.call.attrs)) do
    local attrs = fields.merge(self.call.attrs, { [name] = self.call.attrs[name] * (1 - precision.term) })
    self:raise_to(reach, self:outputs_at(self.inputs, attrs))
  end
  for _, lean in ipairs(kernel.rounds and { 1, -1 } or {}) do
    self:raise_to(reach, self:outputs_at(rounds.plain(self.call.inputs, kernel, lean)))
  end
  return reach
end

return Sampler
