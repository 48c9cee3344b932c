-- Compares results on dtype, shape, LoD and values.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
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
---@field derived? opsh.Tolerance the bound that a stated tolerance took the place of
---@field bias? number the relative error that a sweep's results may typically have
---@field is_written? boolean a user wrote the value, so even NaN is meant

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

---The most that each element may be off by.
---@param tolerance opsh.Tolerance
---@param expected opsh.Tensor
---@return opsh.Tensor float64
function compare.as_bound(tolerance, expected)
  local sizes, unit = expected:to("float64"):abs(), values.DTYPES[expected:dtype()].unit or 0
  local whole = tolerance.nmse and math.sqrt(tolerance.nmse * (sizes * sizes):sum()) or 0
  local bound = sizes * ((tolerance.rtol or 0) + (tolerance.ulps or 0) * 2 * unit) + ((tolerance.atol or 0) + whole)
  return tolerance.bound and bound + tolerance.bound:reshape(expected:shape()) or bound
end

---The sum of the squared errors over that of the squared expected values, where those are finite and judged.
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param bound? opsh.Tensor
---@return number
local function normalised_error(got, expected, bound)
  got, expected = got:to "float64", expected:to "float64"
  local counts = expected:isfinite() & got:isfinite()
  counts = bound and counts & bound:isfinite() or counts
  local sizes, errors = tensors.where(counts, expected, 0), tensors.where(counts, got - expected, 0)
  local scale = math.max(sizes:abs():max(), errors:abs():max())
  return scale > 0 and ((errors / scale) ^ 2):sum() / ((sizes / scale) ^ 2):sum() or 0
end

---With only an `nmse`, no finite error is too large for one element.
---@param tolerance opsh.Tolerance
---@return opsh.Tolerance
local function for_elements(tolerance)
  local is_whole = tolerance.nmse and not (tolerance.rtol or tolerance.atol or tolerance.ulps)
  return is_whole and { atol = values.DTYPES.float64.largest, bound = tolerance.bound } or tolerance
end

---@param verdict opsh.Verdict a pass by elements; changed in place
---@param slot string
---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@return opsh.Verdict
local function judge_whole(verdict, slot, got, expectation)
  local most, name = expectation.tolerance.nmse, slot:match "^[^[]*"
  local found = normalised_error(got, expectation.value, expectation.tolerance.bound)
  if found > most then
    local summary = "%s (%s) differs from %s by an NMSE of %.3g, and %.3g is allowed"
    verdict = verdicts.failed("values", summary, slot, values.describe(got), expectation.origin, found, most)
  elseif verdict.evidence[name] == false and not verdict.has_only_nan then
    verdict.evidence[name] = most < 1
  end
  verdict.tolerance_used = math.max(verdict.tolerance_used or 0, found > 0 and found / most or 0)
  verdict.worst_error = verdict.worst_error or 0
  return verdict
end

---@param verdict opsh.Verdict a pass; changed in place
---@param slot string
---@param expectation opsh.Expectation
---@param is_informative boolean whether zeros would have failed at some number
local function add_evidence(verdict, slot, expectation, is_informative)
  local is_nan = not is_informative and expectation.value:isnan()
  if is_nan and is_nan:any() then
    -- A NaN beside zeros shows something too.
    local bound = expectation.tolerance.bound
    is_informative = expectation.is_written or not is_nan:all() and (not bound or bound:isfinite():all())
    verdict.has_only_nan = not is_informative and is_nan:all() or nil
  end
  verdict.evidence[slot:match "^[^[]*"] = is_informative
end

---@param slot string
---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@return opsh.Verdict
local function compare_tensor(slot, got, expectation)
  local expected, tolerance, origin = expectation.value, for_elements(expectation.tolerance), expectation.origin
  local failure = compare_layout(slot, got, expectation.like or expected, origin)
  if failure then
    return failure
  end
  local wrong, worst_error, worst_share, nonzero, informative, unjudged, ratio = check.tally(got, expected, tolerance)
  local verdict = verdicts.passed()
  if wrong > 0 then
    local lines, heat = require("opsh.verdict.mismatch").report(slot, got, expected, tolerance, origin)
    verdict = verdicts.failed("values", lines)
    verdict.heat = heat
  elseif nonzero or informative then
    add_evidence(verdict, slot, expectation, informative)
    local bias = expectation.bias and require("opsh.verdict.bias").measure(got, expectation, ratio)
    verdict.biases = bias and { [got:dtype() .. " " .. slot] = { bias } } or nil
  end
  verdict.worst_error, verdict.tolerance_used = worst_error, worst_share
  verdict.judged, verdict.unjudged = got:numel() - unjudged, unjudged
  local has_whole = wrong == 0 and expectation.tolerance.nmse and got:numel() > 0
  return has_whole and judge_whole(verdict, slot, got, expectation) or verdict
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

---Where an operator `accepts` both an element and the one that was expected, they are the same answer.
---@param call opsh.Call
---@param slot string
---@param got opsh.Tensor
---@param expectation opsh.Expectation
---@return opsh.Verdict
local function compare_answers(call, slot, got, expectation)
  local verdict, expected = compare.value(slot, got, expectation), expectation.value
  local accepts = verdict.category == "values" and (call.op:get_rules().accepts or {})[slot]
  if not accepts then
    return verdict
  end
  local function is_right(answer)
    return accepts(fields.merge(call.inputs, { [slot] = answer }), call.op:with_defaults(call.attrs))
  end
  local settled = tensors.where(is_right(got) & is_right(expected), expected, got):to(got:dtype())
  return compare.value(slot, values.with_lod_of(settled, got), expectation)
end

---@param call opsh.Call
---@param outputs opsh.Values
---@param expectations table<string, opsh.Expectation>
---@return opsh.Verdict
function compare.outputs(call, outputs, expectations)
  local total = verdicts.passed()
  for _, slot in ipairs(call.op.outputs) do
    if expectations[slot.name] then
      local verdict = compare_answers(call, slot.name, outputs[slot.name], expectations[slot.name])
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
