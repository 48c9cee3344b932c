-- What a sound kernel may lose in each step. Every bound is made of these constants; docs/verdicts.md has the formulas.

local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local precisions = {}

---In units of roundoff. A sum, product or quotient rounds once as written, and up to four times in a usual other form:
---a quotient as a product with a reciprocal that one Newton step refined.
precisions.ARITHMETIC = 4
---Vector libraries promise 4 ulps for exp, log, pow and the like, which is up to 8 units. This is twice that.
precisions.FUNCTION = 16
---A kernel of half width computes each step in float32 and may round its result, once for arithmetic. A function may
---be two steps, as 1 / sqrt(x) is.
precisions.NARROW_ARITHMETIC, precisions.NARROW_FUNCTION = 1, 2
---Over a sweep, results may lean this far to one side: that of three functions that all err one way; and in half width,
---that of four rounded constants.
precisions.BIAS, precisions.NARROW_BIAS = 3 * precisions.FUNCTION, 4
---The transforms of Winograd's method enlarge an output's largest error by up to this.
precisions.NORMWISE = 8
---The forms of a slope differ by small factors on the way, as 1 - y^2 and (1 - y) (1 + y) do. So a gradient's steps may
---overflow this much sooner.
precisions.GRADIENT_HEADROOM = 4
---A gradient in closed form holds powers of its inputs' scale up to this one, as a norm's does in x^2 rstd^3.
precisions.GRADIENT_POWER = 4

---The first seven fields are those of Rounding, in src/oracle/program.h.
---@class opsh.Precision
---@field arithmetic number
---@field function_error number
---@field absolute number
---@field underflow number
---@field largest number
---@field term number
---@field sum_unit number
---@field dtype string to which each step may be rounded
---@field unit number its unit roundoff
---@field tiny number its smallest normal number
---@field wide_underflow number the underflow inside a step
---@field bias number the relative error that a sweep's results may typically have
---@field is_normwise? boolean
---@field wide? opsh.Precision of the steps that even a kernel of half width takes in float32

local FLOAT32, FLOAT64 = values.DTYPES.float32, values.DTYPES.float64

---Results below the smallest normal number may be flushed to zero, except in the narrow dtypes, where nobody does.
---@param info opsh.DTypeInfo
---@return number
function precisions.underflow(info)
  return info.tiny > FLOAT32.tiny and info.unit * info.tiny or 2 * info.tiny
end

---@param dtype string to which each step may be rounded
---@param kernel { compute?: string, accumulator?: string, normwise?: boolean }
---@return opsh.Precision
function precisions.new(dtype, kernel)
  local info = values.DTYPES[dtype]
  local is_narrow = info.size < FLOAT32.size
  local wide, narrow_unit = is_narrow and FLOAT32 or info, is_narrow and info.unit or 0
  -- The reference rounds too, which counts beside a float64 kernel.
  local unit, native_unit = wide.unit + FLOAT64.unit, kernel.compute and narrow_unit or 0
  local accumulator = values.DTYPES[kernel.accumulator or kernel.compute] or wide
  return {
    arithmetic = precisions.ARITHMETIC * unit + precisions.NARROW_ARITHMETIC * narrow_unit,
    function_error = precisions.FUNCTION * unit + precisions.NARROW_FUNCTION * narrow_unit,
    absolute = precisions.FUNCTION * unit + precisions.NARROW_FUNCTION * native_unit,
    underflow = precisions.underflow(info),
    largest = math.min((kernel.compute and info or wide).largest, accumulator.largest),
    term = precisions.ARITHMETIC * unit + precisions.NARROW_ARITHMETIC * native_unit,
    sum_unit = accumulator.unit + FLOAT64.unit,
    dtype = dtype,
    unit = math.max(info.unit, accumulator.unit),
    tiny = info.tiny,
    wide_underflow = precisions.underflow(wide),
    bias = precisions.BIAS * unit + precisions.NARROW_BIAS * math.max(narrow_unit, accumulator.unit),
    is_normwise = kernel.normwise,
    wide = (is_narrow or accumulator.size < wide.size) and precisions.new(is_narrow and "float32" or dtype, {}) or nil,
  }
end

---@param a? string
---@param b string
---@return string
local function coarser(a, b)
  return a and values.DTYPES[a].unit > values.DTYPES[b].unit and a or b
end

---Nobody computes in 8 bits, and a float64 result does not show that its kernel computes in float64.
---@param call opsh.Call
---@param stored opsh.Tensor a floating output
---@return string
local function own_dtype(call, stored)
  local dtype = stored:dtype()
  return (values.DTYPES[dtype].size == 1 or dtype == "float64" and call.dtype ~= dtype) and "float32" or dtype
end

---An integer output comes from the same arithmetic as the floating ones beside it.
---@param call opsh.Call
---@param output opsh.Tensor
---@return string
local function default_dtype(call, output)
  if values.is_float(output) then
    return own_dtype(call, output)
  end
  local dtype = call.dtype == "float64" and "float64" or "float32"
  for _, other in pairs(call.outputs) do
    dtype = values.is_float(other) and coarser(dtype, own_dtype(call, other)) or dtype
  end
  return dtype
end

---The precision in which one output is judged. No input's dtype matters, except that a gradient which is given its
---forward kernel's rounded results can be no more precise than they are.
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param name string
---@return string dtype
function precisions.dtype_of(call, kernel, name)
  local dtype = kernel.compute or default_dtype(call, values.leaves(call.outputs[name])[1])
  for _, slot in ipairs(call.op.forward and call.op.forward.outputs or {}) do
    local saved = fields.index_of(call.op.saved, slot.name) and call.inputs[slot.name]
    if saved and values.is_float(saved) then
      dtype = coarser(dtype, call.coarsest and call.coarsest[slot.name] or saved:dtype())
    end
  end
  return dtype
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return table<string, string[]> the outputs that are judged in each dtype
function precisions.group_outputs(call, kernel)
  local groups = {}
  for _, name in ipairs(fields.sorted_keys(call.outputs)) do
    local dtype = precisions.dtype_of(call, kernel, name)
    groups[dtype] = groups[dtype] or {}
    table.insert(groups[dtype], name)
  end
  return groups
end

---@param value any
---@return boolean whether it is a number that float32 rounds
function precisions.is_inexact(value)
  return math.type(value) == "float"
    and value == value
    and tensors.rounded(tensors.full({}, value), "float32"):get() ~= value
end

---@param attrs opsh.Attrs
---@return string[] names of those that a kernel may hold rounded
function precisions.inexact_attrs(attrs)
  local names = {}
  for _, name in ipairs(fields.sorted_keys(attrs)) do
    names[#names + 1] = precisions.is_inexact(attrs[name]) and name or nil
  end
  return names
end

return precisions
