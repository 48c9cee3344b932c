-- The provider for a reference that a trace cannot follow: a Lua loop, a C function, another process.
--
-- Its steps are hidden, so the bound comes from running it again: on inputs moved as by a few roundings, which
-- shows the conditioning, and with its arithmetic rounded up and then down, which shows cancellation inside it. The
-- number of runs is fixed.

local Sampler = require "opsh.oracle.sampler"
local finish = require "opsh.oracle.finish"
local precisions = require "opsh.oracle.precision"
local values = require "opsh.values"

local opaque = { evaluate = Sampler.evaluate }

---Inputs move by the error of this many arithmetic steps. It covers a kernel's own steps, and the luck of few samples.
local STEPS_MOVED = 8
---The reference's own error, scaled to the kernel's precision, is taken this many times.
local ROUNDING_MARGIN = 4
---Where directed rounding has no effect, as in another process, a step may cancel unseen, like 1 + tanh(x). Its terms
---are taken to be as large as the inputs, up to this.
local HIDDEN_TERM = 8
---Inputs are extreme if this many of their squares overflow together.
local LONG_SUM = 2 ^ 24

local FLOAT32, FLOAT64 = values.DTYPES.float32, values.DTYPES.float64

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
  local spread, terms = sampler:reach_of_elements(amplitude), sampler:count_terms()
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
  local sampler = Sampler.new(call, kernel)
  local answer = { values = {}, tolerances = {}, biases = {} }
  -- Only autograd brings a gradient here, and what it gives may not be meant as the derivative.
  answer.overrides_slopes = kernel.rounds ~= nil or call.op.forward ~= nil
  for dtype, names in pairs(precisions.group_outputs(call, kernel)) do
    add_bounds(answer, sampler, kernel, names, precisions.new(dtype, kernel))
  end
  return answer
end

return opaque --[[@as opsh.Provider]]
