-- `diff`: where two tensors differ, in words and as a map.

local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local diff = {}

---Floats are compared in the coarser of their dtypes, and any other mixture as float64.
---@param a opsh.Tensor
---@param b opsh.Tensor
---@return opsh.Tensor, opsh.Tensor
local function in_one_dtype(a, b)
  if a:dtype() == b:dtype() then
    return a, b
  end
  local dtype = "float64"
  if values.is_float(a) and values.is_float(b) then
    dtype = values.DTYPES[a:dtype()].unit > values.DTYPES[b:dtype()].unit and a:dtype() or b:dtype()
  end
  print(("the dtypes differ, %s and %s; comparing as %s"):format(a:dtype(), b:dtype(), dtype))
  return tensors.rounded(a:to "float64", dtype), tensors.rounded(b:to "float64", dtype)
end

---Equal infinities are no distance apart, and neither are two NaNs.
---@param a opsh.Tensor
---@param b opsh.Tensor
---@return opsh.Tensor
local function distances(a, b)
  local wide_a, wide_b = a:to "float64", b:to "float64"
  local is_same = a:eq(b):maximum(wide_a:isnan():minimum(wide_b:isnan()))
  -- Large integers that differ may be one float.
  return tensors.where(is_same, 0, (wide_a - wide_b):abs():maximum(values.is_float(a) and 0 or 1))
end

---@param a opsh.Tensor
---@param b opsh.Tensor
---@param tolerance? table
local function diff_tensors(a, b, tolerance)
  if not require("opsh.core.check").same_layout(a, b) then
    return print(("the shapes differ: %s and %s"):format(values.describe(a), values.describe(b)))
  end
  a, b = in_one_dtype(a, b)
  local is_close, report = require("opsh.check.allclose").allclose(a, b, tolerance)
  local apart = distances(a, b)
  if not is_close then
    print(report)
  elseif not apart:any() then
    print("no differences in " .. values.describe(a))
  else
    local count = apart:ne(0):sum()
    print(("close: %d of %d elements differ, by at most %.3g"):format(count, apart:numel(), apart:max()))
  end
  if apart:numel() > 1 and apart:any() then
    require("opsh.repl.heatmap").draw(apart, "absolute differences")
  end
end

---@param value any
---@return table? members of an array, or of a table of tensors
local function members_of(value)
  local members = tensors.is_array(value) and {} or nil
  for i = 0, members and #value - 1 or -1 do
    members[i] = value:get(i)
  end
  return members or type(value) == "table" and type(select(2, next(value))) == "userdata" and value or nil
end

---@param value any
---@param other any
---@return opsh.Tensor
local function as_tensor(value, other)
  if type(value) == "table" or type(value) == "number" or type(value) == "boolean" then
    local is_integral = tensors.is_tensor(other) and not values.is_float(other)
    local fits, converted = pcall(tensors.construct, nil, value, is_integral and other:dtype() or nil)
    return fits and converted or tensors.construct(nil, value)
  elseif not tensors.is_tensor(value) then
    local message = "diff takes two tensors, two arrays or two tables of tensors, got %s"
    require("opsh.source").raise(nil, message, values.describe(value))
  end
  return value
end

---@param a any
---@param b any
---@param tolerance? { rtol?: number, atol?: number } by default that of allclose
function diff.diff(a, b, tolerance)
  local left, right = members_of(a), members_of(b)
  if not (left and right) then
    return diff_tensors(as_tensor(a, b), as_tensor(b, a), tolerance)
  end
  for _, key in ipairs(fields.sorted_keys(fields.merge(left, right))) do
    local label = require("opsh.report.text").line(tostring(key))
    if left[key] and right[key] then
      io.stdout:write(label, ": ")
      diff.diff(left[key], right[key], tolerance)
    else
      print(("%s: only in the %s"):format(label, left[key] and "first" or "second"))
    end
  end
end

return diff
