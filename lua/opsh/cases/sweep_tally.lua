-- What a sweep ran and left out: counted in each of its parts, added up, and put into words.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local tallies = {}

---The share of the gradient checks on plain values that may be inconclusive.
local MOST_UNJUDGED = 0.8
---Of lines that never ran, in one file. The HTML and JSON reports have them all.
local MOST_RANGES = 20

---@class opsh.Tally
---@field counts table<string, integer> "ran", "gradients", "declined", "plain" for gradient checks on plain values,
---"unjudged" for those of them that were inconclusive, "sanitized", "nonfinite" if any input was
---@field left_out table<string, integer> by reason
---@field dtypes table<string, integer> cases that ran, by the dtype that they really had
---@field declined table<string, integer> by dtype
---@field inputs table<string, integer> digests of the first inputs that differ
---@field longest table<string, integer> by slot and axis from the end
---@field most table<string, integer> the most "elements" of one tensor
---@field varied table<string, integer> the attributes that were not always at their defaults
---@field untried table<string, integer>
---@field unmet table<string, integer> what the sweep asked for in vain
---@field leaks table<string, integer> in words

local SUMMED = { "counts", "left_out", "dtypes", "declined", "inputs", "varied", "untried", "unmet", "leaks" }

---@return opsh.Tally
function tallies.new()
  local tally = { longest = {}, most = {} }
  for _, name in ipairs(SUMMED) do
    tally[name] = {}
  end
  return tally
end

---@param counts table<string, integer>
---@param name string
---@param more? integer
function tallies.count(counts, name, more)
  counts[name] = (counts[name] or 0) + (more or 1)
end

---@param total opsh.Tally
---@param part opsh.Tally
function tallies.add(total, part)
  for _, field in ipairs(SUMMED) do
    for name, count in pairs(part[field]) do
      tallies.count(total[field], name, count)
    end
  end
  for _, field in ipairs { "longest", "most" } do
    for name, size in pairs(part[field]) do
      total[field][name] = math.max(total[field][name] or 0, size)
    end
  end
end

---@param value any of an attribute
---@return string
local function attr_text(value)
  return type(value) == "table" and values.shape_text(value) or ("%s"):format(math.type(value) and value + 0.0 or value)
end

---@param call opsh.Call
---@return string
local function digest(call)
  local parts = {}
  for _, slot in ipairs(call.op.inputs) do
    for _, leaf in ipairs(call.inputs[slot.name] and values.leaves(call.inputs[slot.name]) or {}) do
      table.insert(parts, values.shape_text(leaf:shape()) .. check.digest(leaf))
    end
  end
  for _, attr in ipairs(call.op.attrs) do
    table.insert(parts, attr_text(call.attrs[attr.name]))
  end
  return table.concat(parts, " ")
end

---@param tally opsh.Tally
---@param shapes opsh.Shapes of a case's inputs
local function note_shapes(tally, shapes)
  for slot, shape in pairs(shapes) do
    local count = 1
    for back = 1, #shape do
      local key, size = slot .. " " .. back, shape[#shape - back + 1]
      tally.longest[key], count = math.max(tally.longest[key] or 0, size), count * size
    end
    tally.most.elements = math.max(tally.most.elements or 0, count)
  end
end

---@param tally opsh.Tally
---@param recipe opsh.Recipe
---@param call opsh.Call
local function note_variety(tally, recipe, call)
  for _, attr in ipairs(call.op.attrs) do
    if not tally.varied[attr.name] and attr_text(call.attrs[attr.name]) ~= attr_text(attr.default) then
      tally.varied[attr.name] = 1
    end
  end
  for _, input in pairs(recipe.special and not tally.counts.nonfinite and call.inputs or {}) do
    if tensors.is_tensor(input) and values.is_float(input) and not input:isfinite():all() then
      tally.counts.nonfinite = 1
    end
  end
end

---@param tally opsh.Tally
---@param recipe opsh.Recipe
---@param call opsh.Call that was checked
function tallies.note_call(tally, recipe, call)
  -- A call whose inputs all have dtypes of their own counts for the dtype that was asked for.
  local dtype, shapes = fields.index_of(call.op.dtypes, call.dtype) and call.dtype or recipe.dtype, {}
  tallies.count(tally.counts, "ran")
  tallies.count(tally.dtypes, dtype)
  -- Two different ones are all that is asked for, and the same values in another dtype do not count.
  if (tally.inputs[dtype] or 0) < 2 and not tally.inputs[dtype .. digest(call)] then
    tally.inputs[dtype .. digest(call)] = 1
    tallies.count(tally.inputs, dtype)
  end
  for name, input in pairs(not recipe.is_backward and call.inputs or {}) do
    shapes[name] = tensors.is_tensor(input) and input:shape() or nil
  end
  for name in pairs(recipe.stretch and shapes or {}) do
    shapes[name] = recipe.stretch.shapes[name]
  end
  note_shapes(tally, shapes)
  note_variety(tally, recipe, call)
end

---@param tally opsh.Tally
---@param op opsh.Operator
---@return string each input with the longest that each of its axes was
local function describe_sizes(tally, op)
  local parts = {}
  for _, slot in ipairs(op.inputs) do
    local shape = {}
    while tally.longest[slot.name .. " " .. #shape + 1] do
      table.insert(shape, 1, tally.longest[slot.name .. " " .. #shape + 1])
    end
    if #shape > 0 then
      table.insert(parts, slot.name .. " " .. values.shape_text(shape))
    end
  end
  return ("axes up to %s; tensors up to %d elements"):format(table.concat(parts, ", "), tally.most.elements or 0)
end

---@param tally opsh.Tally
---@param subject opsh.Subject
---@return string
local function describe_counts(tally, subject)
  local counts, op = tally.counts, subject.op
  local text = ("%d cases ran"):format(counts.ran or 0)
  if registry.gradient(op) and not op:get_rules().as_gradient then
    local with_gradient = (" (%d with the gradient)"):format(counts.gradients or 0)
    text = text .. (subject.has_gradient and with_gradient or " (it has no gradient kernel)")
  end
  return ("%s, %d declined by `supports`"):format(text, counts.declined or 0)
end

---Lines that never ran and have none that did between them, as "12-15".
---@param file { ran: integer[], missed: integer[] }
---@return string[]
local function missed_ranges(file)
  local ranges, next_ran, first = {}, 1, nil
  for i, line in ipairs(file.missed) do
    first = first or line
    while file.ran[next_ran] and file.ran[next_ran] < line do
      next_ran = next_ran + 1
    end
    if not file.missed[i + 1] or (file.ran[next_ran] or math.huge) < file.missed[i + 1] then
      table.insert(ranges, first == line and tostring(line) or first .. "-" .. line)
      first = nil
    end
  end
  return ranges
end

---@param lines opsh.Lines
---@return string
local function describe_missed(lines)
  local parts = {}
  for _, file in ipairs(lines.files) do
    local ranges = missed_ranges(file)
    if #ranges > 0 then
      local more = #ranges > MOST_RANGES and (" and %d more"):format(#ranges - MOST_RANGES) or ""
      local listed = table.concat(ranges, ", ", 1, math.min(#ranges, MOST_RANGES))
      table.insert(parts, ("%s:%s%s"):format(file.path:match "[^/]*$", listed, more))
    end
  end
  return table.concat(parts, "; ")
end

---What a user's operator could have asked for, and did not.
---@param tally opsh.Tally
---@param subject opsh.Subject
---@param list string[] added to
local function add_undeclared(tally, subject, list)
  local op, kernel = subject.op, subject.kernel
  if op.folder or not tally.counts.ran then
    return
  end
  for _, attr in ipairs(op.attrs) do
    local is_fixed = (kernel.attrs or {})[attr.name] ~= nil or subject.attrs[attr.name] ~= nil
    if not (tally.varied[attr.name] or is_fixed) then
      table.insert(list, ("%s other than its default"):format(attr.name))
    end
  end
  local has_floats = values.DTYPES[op.inputs[1].dtype or subject.dtypes[1]].kind == "float"
  if has_floats and not tally.counts.nonfinite then
    table.insert(list, "NaN and infinity")
  end
end

---@param tally opsh.Tally
---@param subject opsh.Subject
---@param total opsh.Verdict
---@return string[] the lines of the sweep's note
function tallies.describe(tally, subject, total)
  local covered, missing = { describe_counts(tally, subject) }, {}
  if total.coverage then
    table.insert(covered, ("%d of %d lines ran"):format(total.coverage.ran, total.coverage.total))
  end
  if tally.counts.sanitized then
    table.insert(covered, ("%d under sanitizers"):format(tally.counts.sanitized))
  end
  if (total.unjudged or 0) > 0 then
    table.insert(covered, ("%d of %d elements not judged"):format(total.unjudged, total.judged + total.unjudged))
  end
  if (total.tolerance_used or 0) > 0 then
    table.insert(covered, ("at most %.2g%% of the tolerance used"):format(math.min(100 * total.tolerance_used, 99)))
  end
  for _, reason in ipairs(fields.sorted_keys(tally.left_out)) do
    local count = tally.left_out[reason]
    table.insert(missing, ("%d %s %s"):format(count, count == 1 and "case" or "cases", reason))
  end
  local untried = fields.sorted_keys(tally.untried)
  table.move(untried, 1, #untried, #missing + 1, missing)
  add_undeclared(tally, subject, missing)
  local lines = { table.concat(covered, "; ") }
  if next(tally.longest) then
    table.insert(lines, describe_sizes(tally, subject.op))
  end
  if total.coverage and total.coverage.ran < total.coverage.total then
    table.insert(lines, "never ran: " .. describe_missed(total.coverage))
  end
  for _, leak in ipairs(fields.sorted_keys(tally.leaks)) do
    table.insert(lines, "leak: " .. leak)
  end
  if #missing > 0 then
    table.insert(lines, "not tried: " .. table.concat(missing, "; "))
  end
  return lines
end

---@param tally opsh.Tally
---@param case opsh.Case
---@param subject opsh.Subject
---@return opsh.Verdict?
local function find_narrowness(tally, case, subject)
  local named = case.given.dtypes or subject.kernel.dtypes or {}
  for _, dtype in ipairs(subject.dtypes) do
    if not tally.dtypes[dtype] and not tally.declined[dtype] then
      return verdicts.inconclusive("inconclusive: no case ran in %s; the generator must draw in `g.dtype`", dtype)
    elseif not tally.dtypes[dtype] and fields.index_of(named, dtype) then
      return verdicts.inconclusive("inconclusive: no case ran in %s, because the kernel declined them all", dtype)
    end
  end
  local distinct = 0
  for _, dtype in ipairs(fields.sorted_keys(tally.dtypes)) do
    local own = 0
    for key in pairs(tally.inputs) do
      own = own + (key ~= dtype and key:sub(1, #dtype) == dtype and 1 or 0)
    end
    distinct = math.max(distinct, own)
  end
  if distinct < 2 then
    return verdicts.inconclusive "inconclusive: every case had the same inputs; the generator must draw them from `g`"
  elseif next(tally.unmet) then
    return verdicts.inconclusive("inconclusive: %s", table.concat(fields.sorted_keys(tally.unmet), "\n"))
  end
end

---@param wanted? number a percentage
---@param lines? opsh.Lines
---@return opsh.Verdict?
local function find_uncovered(wanted, lines)
  if wanted and not (lines and lines.total > 0) then
    return verdicts.failed(
      "coverage",
      "`coverage` cannot be measured: the kernel ran no code that opsh built from source"
    )
  elseif wanted and lines and 100 * lines.ran < wanted * lines.total then
    local summary = "%d of the kernel's %d lines ran, which is under the %g%% that `coverage` asks for"
    return verdicts.failed("coverage", summary, lines.ran, lines.total, wanted)
  end
end

---What only the whole sweep shows, although each of its cases passed.
---@param tally opsh.Tally
---@param case opsh.Case
---@param subject opsh.Subject
---@param total opsh.Verdict
---@return opsh.Verdict?
function tallies.find_shortfall(tally, case, subject, total)
  local counts, unproven = tally.counts, verdicts.unproven(total)
  local biased = not (case.tolerance or subject.against) and require("opsh.verdict.bias").judge(total.biases or {})
  if not counts.ran then
    local why = next(tally.unmet) and "\n" .. table.concat(fields.sorted_keys(tally.unmet), "\n") or ""
    return verdicts.failed("declined", "the sweep ran no case, so it checked nothing%s", why)
  elseif subject.has_gradient and not (counts.gradients or counts.unjudged) then
    return verdicts.failed("declined", "the sweep ran no case on the gradient kernel, so it checked nothing there")
  elseif biased then
    return biased
  elseif (counts.unjudged or 0) > MOST_UNJUDGED * (counts.plain or 0) then
    local summary = "inconclusive: most cases have outputs that are not finite, so their gradients went unchecked\n"
    return verdicts.inconclusive(summary .. "Give g:tensor a `min` and a `max` within the operator's domain.")
  elseif #unproven > 0 or not next(total.evidence) then
    local where = #unproven > 0 and table.concat(unproven, ", ") or "every output"
    return verdicts.inconclusive("inconclusive: a kernel that writes only zeros to %s would pass this sweep", where)
  end
  return find_uncovered(case.given.coverage, total.coverage) or find_narrowness(tally, case, subject)
end

return tallies
