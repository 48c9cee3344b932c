-- What a check found.

local verdicts = {}

---@class opsh.Verdict: opsh.Outcome
---@field category? string the kind of fault, which shrinking must keep
---@field evidence? table<string, boolean> by output: true if zeros would have failed there, false if they would
---have passed although they are wrong
---@field golden? table to be stored, under --update
---@field baseline? table likewise
---@field is_acceptable? boolean --update would settle this failure
---@field counterexample? { op: string, inputs: opsh.Values, attrs?: opsh.Attrs } where a sweep failed
---@field biases? table<string, opsh.Bias[]> see bias.lua
---@field judged? integer elements
---@field unjudged? integer elements that no bound holds, as where a step of the reference overflows
---@field has_only_nan? boolean an output was expected to be NaN throughout
---@field gradient_call? { op: string, inputs: opsh.Values, attrs: opsh.Attrs } on which a gradient failed
---@field seconds? number
---@field tally? opsh.Tally of a part of a sweep

---@return opsh.Verdict
function verdicts.passed()
  return { status = "passed", evidence = {} }
end

---@param category string
---@param first string|string[] a format, or the lines
---@param ... any
---@return opsh.Verdict
function verdicts.failed(category, first, ...)
  local lines = first
  if type(first) == "string" then
    lines = {}
    for line in first:format(...):gmatch "[^\n]+" do
      lines[#lines + 1] = line
    end
  end
  return { status = "failed", category = category, lines = lines }
end

---@param format string
---@param ... any
---@return opsh.Verdict
function verdicts.inconclusive(format, ...)
  local verdict = verdicts.failed("", format, ...)
  verdict.status = "inconclusive"
  return verdict
end

---@param why string
---@return opsh.Verdict
function verdicts.skipped(why)
  return { status = "skipped", lines = { why } }
end

---Adds a passed check's measurements to a running total.
---@param total opsh.Verdict
---@param part opsh.Verdict
---@param prefix? string for the names of its evidence
---@return opsh.Verdict total
function verdicts.absorb(total, part, prefix)
  if part.worst_error then
    total.worst_error = math.max(total.worst_error or 0, part.worst_error)
    total.tolerance_used = math.max(total.tolerance_used or 0, part.tolerance_used)
  end
  if part.judged then
    total.judged, total.unjudged = (total.judged or 0) + part.judged, (total.unjudged or 0) + part.unjudged
  end
  total.has_only_nan = total.has_only_nan or part.has_only_nan
  for name, is_informative in pairs(part.evidence or {}) do
    name = (prefix or "") .. name
    total.evidence[name] = total.evidence[name] or is_informative
  end
  for name, list in pairs(part.biases or {}) do
    total.biases = total.biases or {}
    local all = total.biases[name] or {}
    total.biases[name] = table.move(list, 1, #list, #all + 1, all)
  end
  return total
end

---The outputs at which zeros would wrongly have passed.
---@param verdict opsh.Verdict
---@return string[]
function verdicts.unproven(verdict)
  local names = {}
  for name, is_informative in pairs(verdict.evidence or {}) do
    if not is_informative then
      table.insert(names, name)
    end
  end
  table.sort(names)
  return names
end

---A pass says how many elements it could not judge, and is no pass if that is most of them.
---@param verdict opsh.Verdict
---@return opsh.Verdict
function verdicts.require_judged(verdict)
  local judged, unjudged = verdict.judged or 0, verdict.unjudged or 0
  if verdict.status ~= "passed" or unjudged == 0 then
    return verdict
  end
  verdict.note = ("%d of %d elements were not judged"):format(unjudged, judged + unjudged)
  local advice = "There a step of the reference overflows, or divides by a number that rounding could make 0.\n"
    .. "Use other inputs, or state a `tolerance`."
  return unjudged > judged and verdicts.inconclusive("inconclusive: %s\n%s", verdict.note, advice) or verdict
end

return verdicts
