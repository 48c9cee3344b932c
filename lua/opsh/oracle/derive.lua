-- Tolerances for a user's operator: how wrong would its reference be in the kernel's precision?
-- docs/verdicts.md explains the method and its constants.

local check = require "opsh.core.check"
local noise = require "opsh.core.noise"
local process = require "opsh.core.process"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

local derive = {}

---@class opsh.Precision
---@field unit number the unit roundoff
---@field sum_unit number that of sums
---@field tiny number the smallest normal number
---@field underflow number the error of a smaller result: all of it, but in float16, which nobody flushes to zero
---@field largest number
---@field margin number over the largest movement seen
---@field samples integer
---@field gain number movements are made this much larger and measured as smaller, or float64 would round them away

local FLOAT64 = values.DTYPES.float64
local FIRST_ROUNDINGS, MORE_ROUNDINGS = 2, 28

---@param call opsh.Call
---@return string the coarsest floating dtype among its slots
local function coarsest_dtype(call)
  local coarsest = "float64"
  for _, slots in ipairs { call.inputs, call.outputs } do
    values.map_all(slots, function(leaf)
      local is_coarser = values.is_float(leaf) and values.DTYPES[leaf:dtype()].unit > values.DTYPES[coarsest].unit
      coarsest = is_coarser and leaf:dtype() or coarsest
      return leaf
    end)
  end
  return coarsest
end

---A half-width kernel is expected to add in float32, and its functions to be right to the last of its few bits,
---so it gets a smaller margin, from more samples.
---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Precision
function derive.precision(call, kernel)
  local dtype = coarsest_dtype(call)
  local info, is_half = values.DTYPES[dtype], values.DTYPES[dtype].size <= 2
  return {
    unit = info.unit,
    sum_unit = values.DTYPES[kernel.accumulator or is_half and "float32" or dtype].unit,
    tiny = info.tiny,
    underflow = (dtype == "float16" or info.size == 1) and info.unit * info.tiny or info.tiny,
    largest = info.largest,
    margin = is_half and 5 or 16,
    samples = is_half and 12 or 8,
    gain = dtype == "float64" and 64 or 1,
  }
end

---Calls `work` with the arithmetic of `precision`; each seed rounds in its own way.
---@param precision opsh.Precision
---@param seed integer
---@param work function
---@param ... any
---@return boolean ok
---@return any result
function derive.noisily(precision, seed, work, ...)
  -- Sums get the full margin even where elements do not.
  local sum_unit = precision.sum_unit * (precision.sum_unit < precision.unit and 16 / precision.margin or 1)
  noise.start {
    seed = seed,
    unit = precision.unit * precision.gain,
    sum_unit = sum_unit * precision.gain,
    tiny = precision.tiny,
    underflow = precision.underflow,
    largest = precision.largest,
  }
  local ok, result = pcall(work, ...)
  noise.stop()
  return ok, result
end

---@param call opsh.Call
---@param inputs opsh.Values
---@return opsh.Values
local function evaluate(call, inputs)
  process.doing("the reference of " .. call.op.name)
  return user.evaluate(call, inputs)
end

---Raises each output's `movement` to the distance between two results.
---@param movement table<string, opsh.Tensor>
---@param a opsh.Values
---@param b opsh.Values
local function track(movement, a, b)
  for name, largest in pairs(movement) do
    movement[name] = largest:maximum((a[name] - b[name]):abs())
  end
end

---@param expected opsh.Values
---@return table<string, opsh.Tensor>
local function no_movement(expected)
  local movement = {}
  for name, output in pairs(expected) do
    movement[name] = values.is_float(output) and tensors.zeros(output:shape()) or nil
  end
  return movement
end

---@param call opsh.Call
---@param expected opsh.Values
---@param precision opsh.Precision
---@return table<string, opsh.Tensor>
local function move_operations(call, expected, precision)
  local movement = no_movement(expected)
  for seed = 1, precision.samples do
    local ok, moved = derive.noisily(precision, seed, evaluate, call, call.inputs)
    track(movement, ok and moved or expected, expected)
  end
  return movement
end

---@param call opsh.Call
---@param amplitude number
---@param seed integer
---@param spares_round_numbers? boolean
---@return opsh.Values
local function jittered(call, amplitude, seed, spares_round_numbers)
  return values.map_all(call.inputs, function(leaf)
    return values.is_float(leaf) and check.jitter(leaf:to "float64", amplitude, seed, spares_round_numbers) or leaf
  end)
end

---@param call opsh.Call
---@param expected opsh.Values
---@param precision opsh.Precision
---@return table<string, opsh.Tensor>
local function move_inputs(call, expected, precision)
  local movement = no_movement(expected)
  for seed = 1, 4 do
    local ok, moved = pcall(evaluate, call, jittered(call, precision.unit * precision.gain, seed, true))
    track(movement, ok and moved or expected, expected)
  end
  return movement
end

---The reference's own error in float64, seen by rounding all its arithmetic up and then down. The inputs'
---low bits are filled first, or float64 would add them exactly.
---@param call opsh.Call
---@param expected opsh.Values
---@param samples integer
---@return table<string, opsh.Tensor>
local function move_rounding(call, expected, samples)
  local movement = no_movement(expected)
  for seed = 1, samples do
    local inputs = jittered(call, 2 ^ -30, seed)
    check.round_toward "up"
    local ok_up, up = pcall(evaluate, call, inputs)
    check.round_toward "down"
    local ok_down, down = pcall(evaluate, call, inputs)
    check.round_toward "nearest"
    if ok_up and ok_down then
      track(movement, up, down)
    end
  end
  return movement
end

---A step on the way may underflow, or a divisor overflow, and the result then be multiplied by the inputs, as in
---x / (1 + exp(-x)). A half-width kernel takes such steps in float32.
---@param call opsh.Call
---@param precision opsh.Precision
---@return number
local function hidden_underflow(call, precision)
  local tiny = math.min(precision.tiny, values.DTYPES.float32.tiny)
  local lost = 2 * tiny
  for _, input in pairs(call.inputs) do
    if values.is_float(input) and input:numel() > 0 then
      lost = lost * math.max(1, tensors.where(input:isfinite(), input:abs(), 0):max())
    end
  end
  return math.min(lost, math.sqrt(tiny))
end

---For a reference that leaves tensor arithmetic, for a Lua loop or a C function, where no operation can be moved.
---@param call opsh.Call
---@param derived opsh.Derived
---@param precision opsh.Precision
local function add_opaque_bounds(call, derived, precision)
  local expected, bounds = derived.expected, assert(derived.bounds)
  local function add_rounding(samples)
    for name, movement in pairs(move_rounding(call, expected, samples)) do
      bounds[name]:assign(bounds[name] + movement * (4 * precision.sum_unit / FLOAT64.unit))
    end
  end
  for name, movement in pairs(move_inputs(call, expected, precision)) do
    local own = expected[name]:abs() * (precision.margin * precision.unit) + hidden_underflow(call, precision)
    bounds[name] = bounds[name] + movement * (2 * precision.margin / precision.gain) + own
  end
  add_rounding(FIRST_ROUNDINGS)
  function derived.refine()
    local outer, was_patient = process.doing()
    derived.refine = nil
    add_rounding(MORE_ROUNDINGS)
    process.doing(outer, was_patient)
  end
end

---Whether a reference uses a tensor of constants, made outside it, that a kernel would have to round.
---@param reference function
---@return boolean
local function has_rounded_constants(reference)
  for i = 1, debug.getinfo(reference, "u").nups do
    local _, value = debug.getupvalue(reference, i)
    if
      tensors.is_tensor(value)
      and value:dtype() == "float64"
      and value:ne(tensors.rounded(value, "float32")):any()
    then
      return true
    end
  end
  return false
end

---@class opsh.Derived
---@field expected opsh.Values in float64
---@field bounds? table<string, opsh.Tensor> for the floating outputs; nil if the reference only moves data
---@field is_opaque boolean
---@field call opsh.Call
---@field precision opsh.Precision
---@field refine? fun() widens the bounds in place, once, from more samples: an operation may have been exact by luck

---@param call opsh.Call
---@param precision opsh.Precision
---@return opsh.Derived
function derive.reference(call, precision)
  local outer, was_patient = process.doing()
  local _ <close> = setmetatable({}, {
    __close = function()
      noise.stop()
      process.doing(outer, was_patient)
    end,
  })
  noise.start { seed = 0, unit = 0, sum_unit = 0, tiny = 0, largest = math.huge }
  local expected = evaluate(call, call.inputs)
  local roundings, escapes = noise.stop()
  local is_opaque = escapes > 0 or roundings > 0 and has_rounded_constants(call.op.rules.reference)
  local derived = { call = call, precision = precision, expected = expected, is_opaque = is_opaque }
  if roundings + escapes == 0 then
    return derived
  end
  local bounds = roundings > 0 and move_operations(call, expected, precision) or no_movement(expected)
  for name, movement in pairs(bounds) do
    bounds[name] = movement * (precision.margin / precision.gain)
      + expected[name]:abs() * (2 * precision.unit)
      + 2 * precision.underflow
  end
  derived.bounds = bounds
  if derived.is_opaque then
    add_opaque_bounds(call, derived, precision)
  end
  return derived
end

return derive
