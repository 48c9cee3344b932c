-- Compares results on dtype, shape, LoD and values.

local check = require "opsh.core.check"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local compare = {}

---What one output should be.
---@class opsh.Expectation
---@field value any a tensor or an array; a floating tensor may be wider than the output
---@field like? any shows the output's dtype, shape and LoD; by default `value`
---@field tolerance opsh.Tolerance
---@field origin string such as "the reference"

---@param leaf opsh.Tensor
---@return string
local function lod_text(leaf)
  local levels = {}
  for i, lengths in ipairs(leaf:lengths() or {}) do
    levels[i] = "{" .. table.concat(lengths, ", ", 1, math.min(#lengths, 12)) .. (#lengths > 12 and ", ...}" or "}")
  end
  return levels[1] and "lengths {" .. table.concat(levels, ", ") .. "}" or "none"
end

---@param slot string
---@param got opsh.Tensor
---@param like opsh.Tensor
---@param origin string
---@return opsh.Verdict? failure
local function compare_layout(slot, got, like, origin)
  local same_shape, same_lod = check.same_layout(got, like)
  if got:dtype() ~= like:dtype() then
    return verdicts.failed("dtype", "%s has dtype %s, but %s has %s", slot, got:dtype(), origin, like:dtype())
  elseif not same_shape then
    local shape, wanted = values.shape_text(got:shape()), values.shape_text(like:shape())
    return verdicts.failed("shape", "%s has shape %s, but %s has %s", slot, shape, origin, wanted)
  elseif not same_lod then
    return verdicts.failed("LoD", "%s has LoD %s, but %s has %s", slot, lod_text(got), origin, lod_text(like))
  end
end

---A dearer look at a derived bound, before a kernel is blamed.
---@param slot string
---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@return opsh.Expectation? nil if there is nothing to add
local function reconsider(slot, got, expectation)
  local derived, expected = expectation.tolerance.derived, expectation.value
  if derived and derived.refine then
    derived.refine()
    return expectation
  elseif not (derived and derived.bounds) or derived.is_opaque then
    return nil
  end
  local settled = require("opsh.oracle.borderline").settle(derived, slot, got, expected)
  local tolerance = { bound = expectation.tolerance.bound }
  return settled
      and { value = settled, like = expectation.like or expected, tolerance = tolerance, origin = expectation.origin }
    or nil
end

---@param slot string
---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@return opsh.Verdict
local function compare_tensor(slot, got, expectation)
  local expected, tolerance, origin = expectation.value, expectation.tolerance, expectation.origin
  local failure = compare_layout(slot, got, expectation.like or expected, origin)
  if failure then
    return failure
  end
  local wrong, worst_error, worst_share, nonzero, informative = check.tally(got, expected, tolerance)
  local verdict, revised = verdicts.passed(), wrong > 0 and reconsider(slot, got, expectation)
  if revised then
    return compare_tensor(slot, got, revised)
  elseif wrong > 0 then
    local lines, heat = require("opsh.verdict.mismatch").report(slot, got, expected, tolerance, origin)
    verdict = verdicts.failed("values", lines)
    verdict.heat = heat
  elseif nonzero or informative then
    verdict.evidence[slot:match "^[^[]*"] = informative
    local bias = tolerance.bound and require("opsh.verdict.bias").measure(got, expected, tolerance.bound)
    verdict.biases = bias and { [got:dtype() .. " " .. slot] = { bias } } or nil
  end
  verdict.worst_error, verdict.tolerance_used = worst_error, worst_share
  return verdict
end

---@param slot string
---@param got any
---@param expectation opsh.Expectation
---@return opsh.Verdict
function compare.value(slot, got, expectation)
  local expected = expectation.value
  if tensors.is_tensor(got) and tensors.is_tensor(expected) then
    return compare_tensor(slot, got, expectation)
  elseif not (tensors.is_array(got) and tensors.is_array(expected) and #got == #expected) then
    local actual, wanted = values.describe(got), values.describe(expectation.like or expected)
    return verdicts.failed("shape", "%s is %s, but %s is %s", slot, actual, expectation.origin, wanted)
  end
  local total = verdicts.passed()
  for i = 0, #got - 1 do
    local item = { value = expected:get(i), tolerance = expectation.tolerance, origin = expectation.origin }
    local verdict = compare_tensor(("%s[%d]"):format(slot, i), got:get(i), item)
    if verdict.status ~= "passed" then
      return verdict
    end
    verdicts.absorb(total, verdict)
  end
  return total
end

---@param op opsh.Operator
---@param outputs opsh.Values
---@param expectations table<string, opsh.Expectation>
---@return opsh.Verdict
function compare.outputs(op, outputs, expectations)
  local total = verdicts.passed()
  for _, slot in ipairs(op.outputs) do
    if expectations[slot.name] then
      local verdict = compare.value(slot.name, outputs[slot.name], expectations[slot.name])
      if verdict.status ~= "passed" then
        return verdict
      end
      verdicts.absorb(total, verdict)
    end
  end
  return total
end

---@param a any
---@param b any
---@return boolean
function compare.same_bits(a, b)
  if tensors.is_tensor(a) and tensors.is_tensor(b) then
    return check.same_bits(a, b)
  elseif not (tensors.is_array(a) and tensors.is_array(b) and #a == #b) then
    return false
  end
  for i = 0, #a - 1 do
    if not check.same_bits(a:get(i), b:get(i)) then
      return false
    end
  end
  return true
end

---Reads plain Lua values as a tensor like `like`. Lua cannot write the inner sizes of an empty tensor.
---@param plain any
---@param like opsh.Tensor
---@return opsh.Tensor
function compare.from_plain(plain, like)
  local leaf = tensors.construct(nil, plain, like:dtype())
  local written, shape = leaf:shape(), like:shape()
  if leaf:numel() == 0 and table.concat(written, ",") == table.concat(shape, ",", 1, math.min(#written, #shape)) then
    return like
  end
  return check.same_layout(leaf, like) and values.with_lod_of(leaf, like) or leaf
end

return compare
