-- One line that stands for a call's inputs, to tell changed inputs from a changed result.
--
-- Inputs computed by arithmetic may differ in their last bits from one CPU to another. So beside an exact digest
-- the line holds a random projection of each floating input, which such differences barely move.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local fingerprint = {}

---@param value any
---@return string
local function attr_text(value)
  return type(value) == "table" and values.shape_text(value) or (tostring(value):gsub("[%c|]", "?"))
end

---@param leaf opsh.Tensor
---@return number projection
---@return number uncertainty how far rounding of the inputs could move it
local function project(leaf)
  local wide = leaf:to "float64"
  local terms = tensors.where(wide:isfinite(), wide, 0) * (tensors.random("fingerprint"):rand(leaf:shape()) - 0.5)
  return terms:sum(), 8 * values.DTYPES[leaf:dtype()].unit * terms:abs():sum() / math.sqrt(leaf:numel() + 1)
end

---@param call opsh.Call
---@return string layout
---@return string[] digests of what must match exactly, and of the floating elements
---@return number[][] projections
local function parts_of(call)
  local layout, exact, floating, projections = {}, {}, {}, {}
  for _, name in ipairs(fields.sorted_keys(call.inputs)) do
    layout[#layout + 1] = name .. " " .. values.describe(call.inputs[name])
    for _, leaf in ipairs(values.leaves(call.inputs[name])) do
      local is_float = values.is_float(leaf)
      exact[#exact + 1] = values.describe(leaf) .. check.digest(is_float and leaf:isfinite() or leaf)
      for _, offsets in ipairs(leaf:offsets() or {}) do
        exact[#exact + 1] = table.concat(offsets, ",")
      end
      floating[#floating + 1] = check.digest(leaf)
      projections[#projections + 1] = is_float and { project(leaf) } or nil
    end
  end
  for _, name in ipairs(fields.sorted_keys(call.attrs)) do
    layout[#layout + 1] = name .. " = " .. attr_text(call.attrs[name])
  end
  local digests = { check.digest(table.concat(exact, " ")), check.digest(table.concat(floating, " ")) }
  return table.concat(layout, ", "), { ("%016x"):format(digests[1]), ("%016x"):format(digests[2]) }, projections
end

---@param call opsh.Call
---@return string
function fingerprint.of(call)
  local layout, words, projections = parts_of(call)
  for _, projection in ipairs(projections) do
    words[#words + 1] = ("%.17g"):format(projection[1])
  end
  return layout .. " | " .. table.concat(words, " ")
end

---@param line string
---@return string
function fingerprint.layout(line)
  return line:match "^(.*) |" or line
end

---@param stored string
---@param call opsh.Call
---@return "same"|"rounding"|"changed"
function fingerprint.compare(stored, call)
  local layout, digests, projections = parts_of(call)
  local words = {}
  for word in (stored:match " | ([^|]*)$" or ""):gmatch "%S+" do
    words[#words + 1] = word
  end
  if layout ~= fingerprint.layout(stored) or digests[1] ~= words[1] then
    return "changed"
  elseif digests[2] == words[2] then
    return "same"
  end
  for i, projection in ipairs(projections) do
    if not (math.abs(projection[1] - (tonumber(words[i + 2] or "") or math.huge)) <= projection[2]) then
      return "changed"
    end
  end
  return "rounding"
end

---@param stored string
---@param call opsh.Call
---@param record "golden"|"baseline"
---@return opsh.Verdict
function fingerprint.report_change(stored, call, record)
  local was, now = fingerprint.layout(stored), fingerprint.layout(fingerprint.of(call))
  local detail = was == now and ("the same shapes (%s), but other values"):format(now)
    or ("they were: %s\nthey are:  %s"):format(was, now)
  return verdicts.failed("inputs", "the inputs changed since the %s was accepted\n%s", record, detail)
end

return fingerprint
