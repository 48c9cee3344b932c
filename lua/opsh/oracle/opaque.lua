-- The provider for a reference that a trace cannot follow: a Lua loop, a C function, another process.
--
-- Its steps are hidden, so the bound comes from running it again: on inputs moved as by a few roundings, which
-- shows the conditioning, and with its arithmetic rounded up and then down, which shows cancellation inside it. The
-- number of runs is fixed.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local finish = require "opsh.oracle.finish"
local nodes = require "opsh.trace.node"
local precisions = require "opsh.oracle.precision"
local process = require "opsh.core.process"
local rounds = require "opsh.oracle.rounds"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

local opaque = {}

---Inputs move by the error of this many arithmetic steps. It covers a kernel's own steps, and the luck of few samples.
local STEPS_MOVED = 8
---Pairs of runs: with equal values moved alike, with each element moved apart, and with directed rounding.
local VALUE_PAIRS, ELEMENT_PAIRS, ROUNDING_PAIRS = 2, 3, 4
---The first pairs with directed rounding set the inputs' last bits, one way and then the other.
local ALTERNATING_PAIRS = 2
---The reference's own error, scaled to the kernel's precision, is taken this many times.
local ROUNDING_MARGIN = 4
---Inputs are first moved this far, to fill the low bits that float64 would otherwise add exactly.
local LOW_BITS = 2 ^ -30
---Where directed rounding has no effect, as in another process, a step may cancel unseen, like 1 + tanh(x). Its terms
---are taken to be as large as the inputs, up to this.
local HIDDEN_TERM = 8
---This many elements of each input are moved, to count the outputs that depend on one.
local COUNTED_ELEMENTS = 4
---One element of a Lua loop costs about as much as this many steps of a trace.
local STEPS_PER_ELEMENT = 16
---Inputs are extreme if this many of their squares overflow together.
local LONG_SUM = 2 ^ 24

local FLOAT32, FLOAT64 = values.DTYPES.float32, values.DTYPES.float64

---@param call opsh.Call
---@param inputs opsh.Values
---@return opsh.Values
function opaque.evaluate(call, inputs)
  process.doing("the reference of " .. call.op.name)
  nodes.charge((values.count_elements(inputs) + values.count_elements(call.outputs)) * STEPS_PER_ELEMENT)
  return user.evaluate(call, inputs)
end

---The reference around one point.
---@class opsh.Sampler
---@field call opsh.Call
---@field inputs opsh.Values floating ones in float64
---@field expected opsh.Values
---@field random opsh.Random
local Sampler = {}
Sampler.__index = Sampler

---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@return opsh.Values the expected ones if the reference refuses, as at the edge of its domain
function Sampler:outputs_at(inputs, attrs)
  local ok, outputs = pcall(opaque.evaluate, attrs and fields.merge(self.call, { attrs = attrs }) or self.call, inputs)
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
        flat:set(index, flat:get(index) * (1 + LOW_BITS) + FLOAT32.tiny)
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

---@param inputs opsh.Values
---@return number[] the largest finite magnitude in each floating input
local function magnitudes(inputs)
  local found = {}
  for _, input in pairs(inputs) do
    if values.is_float(input) and input:numel() > 0 then
      table.insert(found, values.largest_finite_magnitude(input))
    end
  end
  return found
end

---A step may underflow, or a divisor overflow, and the result be multiplied by the inputs, as in x / (1 + exp(-x)).
---@param sizes number[]
---@param precision opsh.Precision
---@return number
local function hidden_underflow(sizes, precision)
  local lost = precision.wide_underflow
  for _, size in ipairs(sizes) do
    lost = lost * math.max(size, 1)
  end
  return math.min(lost, math.sqrt(precision.wide_underflow)) + precision.underflow
end

---@param sizes number[]
---@param precision opsh.Precision
---@return boolean whether a long sum of squares could leave the kernel's range
local function is_extreme(sizes, precision)
  for _, size in ipairs(sizes) do
    if size ^ 2 * LONG_SUM > precision.largest or size > 0 and size ^ 2 < precision.wide_underflow then
      return true
    end
  end
  return false
end

---@param answer opsh.Answer gains the outputs
---@param sampler opsh.Sampler
---@param kernel opsh.Kernel
---@param names string[]
---@param precision opsh.Precision
local function add_bounds(answer, sampler, kernel, names, precision)
  local amplitude, sizes = STEPS_MOVED * precision.arithmetic, magnitudes(sampler.inputs)
  local tipped, settings = sampler:reach_of_values(amplitude), sampler:reach_of_settings(kernel, precision)
  local spread, terms = sampler:over_pairs(amplitude, ELEMENT_PAIRS, smooth_part), sampler:count_terms()
  local own, is_hidden = sampler:own_error()
  local least = hidden_underflow(sizes, precision)
  least = least + (is_hidden and precision.term * math.min(math.max(0, table.unpack(sizes)), HIDDEN_TERM) or 0)
  for _, name in ipairs(names) do
    local value, bound, order =
      sampler.expected[name], tipped[name] + settings[name], (terms[name] or 0) * precision.sum_unit / 2
    answer.values[name], answer.tolerances[name] = value, { bound = bound }
    if values.is_float(value) then
      bound = bound + spread[name] * (1 + order / amplitude) + value:abs() * (precision.function_error + order)
      answer.tolerances[name].bound = bound + own[name] * (ROUNDING_MARGIN * precision.sum_unit / FLOAT64.unit) + least
      finish.store(answer, sampler.call, name, precision)
      -- The constants inside it may be amplified, which only a half-width kernel's own rounding drowns.
      answer.biases[name] = precision.unit > FLOAT32.unit and precision.bias or nil
    elseif sampler.call.initial and sampler.call.initial[name] then
      answer.values[name] = value + sampler.call.initial[name]
    end
  end
  answer.may_hide_overflow = answer.may_hide_overflow or is_extreme(sizes, precision)
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Answer
function opaque.answer(call, kernel)
  local inputs = values.map_all(rounds.plain(call.inputs, kernel), values.widen)
  local sampler = { call = call, inputs = inputs, expected = opaque.evaluate(call, inputs), random = tensors.random(0) }
  local answer = { values = {}, tolerances = {}, biases = {} }
  -- Only autograd brings a gradient here, and what it gives may not be meant as the derivative.
  answer.overrides_slopes = kernel.rounds ~= nil or call.op.forward ~= nil
  for dtype, names in pairs(precisions.group_outputs(call, kernel)) do
    add_bounds(answer, setmetatable(sampler, Sampler), kernel, names, precisions.new(dtype, kernel))
  end
  return answer
end

return opaque --[[@as opsh.Provider]]
