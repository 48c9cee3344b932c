-- `allclose`, for values that come with no error bound.

local compare = require "opsh.verdict.compare"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local allclose = {}

local DEFAULT_RTOL =
  { float8_e4m3fn = 0.125, float8_e5m2 = 0.25, float16 = 2e-3, bfloat16 = 1.6e-2, float32 = 1e-5, float64 = 1e-10 }

---Relative to each element, so that small ones count. Where 0 is expected, relative to the largest element.
---@param actual opsh.Tensor
---@param expected opsh.Tensor
---@return opsh.Tolerance
local function default_tolerance(actual, expected)
  local rtol = DEFAULT_RTOL[actual:dtype()]
  local tolerance = { rtol = rtol }
  local is_comparable = rtol and actual:dtype() == expected:dtype() and actual:numel() == expected:numel()
  if is_comparable and require("opsh.core.check").tally(actual, expected, tolerance) > 0 then
    tolerance.zero_atol = rtol * values.largest_finite_magnitude(expected)
  end
  return tolerance
end

---@param value any
---@return boolean
local function is_plain(value)
  return type(value) == "table" or type(value) == "number" or type(value) == "boolean"
end

---@param name string
---@param actual any
---@param expected any
---@param tolerance? opsh.Tolerance
---@return opsh.Verdict
local function judge(name, actual, expected, tolerance)
  if tensors.is_array(actual) and tensors.is_array(expected) and #actual == #expected then
    for i = 0, #actual - 1 do
      local verdict = judge(("%s[%d]"):format(name, i), actual:get(i), expected:get(i), tolerance)
      if verdict.status ~= "passed" then
        return verdict
      end
    end
    return { status = "passed" }
  elseif tensors.is_tensor(actual) and tensors.is_tensor(expected) then
    tolerance = values.is_float(actual) and tolerance or default_tolerance(actual, expected)
  end
  return compare.value(name, actual, { value = expected, tolerance = tolerance or {}, origin = "the expected value" })
end

---@param actual any
---@param expected any a plain table or number takes the dtype of `actual`
---@param tolerance? { rtol?: number, atol?: number }
---@return boolean close
---@return string? report
function allclose.allclose(actual, expected, tolerance)
  if is_plain(actual) then
    actual = tensors.is_tensor(expected) and compare.from_plain(actual, expected) or tensors.construct(nil, actual)
  end
  if is_plain(expected) and tensors.is_tensor(actual) then
    expected = compare.from_plain(expected, actual)
  end
  for position, value in ipairs { actual or false, expected or false } do
    if not (tensors.is_tensor(value) or tensors.is_array(value)) then
      local got = value and values.describe(value) or "nil"
      require("opsh.source").raise(nil, "allclose: argument %d must be a tensor, got %s", position, got)
    end
  end
  local verdict = judge("the actual value", actual, expected, tolerance and require("opsh.tolerance").read(tolerance))
  if verdict.status == "passed" then
    return true
  end
  return require("opsh.check.dropped").fail("allclose", table.concat(verdict.lines, "\n"))
end

return allclose
