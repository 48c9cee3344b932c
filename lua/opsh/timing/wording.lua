-- Measurements and judgements as verdicts.

local text = require "opsh.report.text"
local verdicts = require "opsh.verdict"

local wording = {}

---@param timing opsh.Timing
---@return string
local function yardstick(timing)
  local name = timing.against and ("kernel '%s'"):format(timing.against) or "the baseline"
  return ("%s (%s)"):format(name, text.duration(timing.baseline))
end

---@param timing opsh.Timing
---@param measured opsh.Measurement
---@param is_improved? boolean
---@return string
function wording.note(timing, measured, is_improved)
  local median = text.duration(timing.median) .. (measured.has_lua and " with its Lua" or "")
  local parts =
    { ("median %s, spread %.1f%%, %.3g GB/s"):format(median, 100 * timing.spread, timing.bytes_per_second / 1e9) }
  parts[2] = timing.ratio and ("%.3gx %s"):format(timing.ratio, yardstick(timing))
  parts[3] = is_improved and ("improved: %.2fx faster"):format(1 / timing.ratio) or nil
  return table.concat(parts, ", ")
end

---@param judgement opsh.Judgement
---@return string
local function cause_of_uncertainty(judgement)
  if not judgement.load then
    return "The machine is too noisy, or the time too near the limit, to tell."
  end
  local cause = "The machine has changed: its %s load takes %.2fx as long as when the baseline was accepted."
  return cause:format(judgement.load, judgement.change)
end

---@param timing opsh.Timing
---@param judgement opsh.Judgement one that is no pass
---@return opsh.Verdict
function wording.shortfall(timing, judgement)
  local ratio = judgement.ratio
  local finding = ("it takes %.2fx as long as %s, and the limit is %gx"):format(
    ratio.median,
    yardstick(timing),
    timing.limit
  )
  if judgement.status == "failed" then
    return verdicts.failed("slower", "slower: %s", finding)
  end
  local summary = "inconclusive: %s\nThe ratio lies between %.2f and %.2f. %s"
  return verdicts.inconclusive(summary, finding, ratio.low, ratio.high, cause_of_uncertainty(judgement))
end

return wording
