-- Whether a measurement is within its limit.
--
-- The calibration loads can only take certainty away. A slower machine keeps a slow kernel from failing, and a faster
-- one keeps a kernel from passing, but neither ever turns one verdict into the other.

local judge = {}

---@class opsh.Judgement
---@field status "passed"|"failed"|"inconclusive"
---@field ratio opsh.Estimate
---@field is_improved? boolean
---@field load? string the one whose change leaves it inconclusive
---@field change? number of that load's time

---How the machine has changed since a baseline, at its worst in each direction.
---@class opsh.Drift
---@field slower { factor: number, load?: string }
---@field faster { factor: number, load?: string }
---@field is_crowded? boolean

---A failure takes more rounds than a pass, since noise comes in bursts and only ever adds time.
local ROUNDS_TO_PASS, ROUNDS_TO_FAIL = 3, 5
---The ratio between the ends of a baseline's interval that --update waits for.
local STEADY, ROUNDS_TO_ACCEPT = 1.05, 8
local IMPROVED = 0.93
---With fewer calm turns, the machine is disturbed enough to leave its mark on those too.
local MOSTLY_CALM = 0.6
---How much these loads change from run to run on a machine that has not.
local WOBBLE = { memory = 1.15, cores = 1.15, handoff = 1.6 }
---A call of the pool that is this short can find every core free, even on a crowded machine.
local WITHIN_A_SLICE_SECONDS = 1e-3

---@param drift opsh.Drift
---@param load string
---@param factor number
local function allow(drift, load, factor)
  if factor > drift.slower.factor then
    drift.slower = { factor = factor, load = load }
  elseif factor < drift.faster.factor then
    drift.faster = { factor = factor, load = load }
  end
end

---@param measured opsh.Measurement
---@param baseline opsh.Baseline
---@return opsh.Drift
local function drift_since(measured, baseline)
  local drift = { slower = { factor = 1 }, faster = { factor = 1 } }
  local is_spared = measured.loads.threads and baseline.seconds < WITHIN_A_SLICE_SECONDS
  local has_changed = math.abs(math.log(measured.seconds.median / baseline.seconds)) > -math.log(IMPROVED)
  for load, seconds in pairs(measured.loads) do
    local change, wobble = seconds / (baseline.calibration[load] or seconds), WOBBLE[load] or 1
    local beyond_wobble = math.max(change / wobble, math.min(change * wobble, 1))
    if load == "cores" then
      drift.is_crowded = beyond_wobble > 1
      -- Threads that wait for each other lose far more to a busy core than the load does.
      allow(drift, load, is_spared and 1 or drift.is_crowded and change ^ 4 or beyond_wobble)
    elseif load ~= "handoff" then
      allow(drift, load, beyond_wobble)
    elseif beyond_wobble ~= 1 and has_changed then
      -- Cores that lie further apart share data slowly, but have more cache between them: it may go either way.
      allow(drift, load, change)
      allow(drift, load, 1 / change)
    end
  end
  return drift
end

---@param measured opsh.Measurement
---@param ratio opsh.Estimate
---@param limit number
---@param drift opsh.Drift
---@return opsh.Judgement
local function decide(measured, ratio, limit, drift)
  local is_disturbed = drift.is_crowded or measured.calm < MOSTLY_CALM
  local at_least = (is_disturbed and math.min(ratio.low, ratio.fastest) or ratio.low) / drift.slower.factor
  local at_most = ratio.high / drift.faster.factor
  if at_most <= limit and measured.rounds >= ROUNDS_TO_PASS then
    return { status = "passed", ratio = ratio, is_improved = at_most < IMPROVED }
  elseif at_least > limit and measured.rounds >= ROUNDS_TO_FAIL then
    return { status = "failed", ratio = ratio }
  end
  local cause = ratio.high <= limit and drift.faster or ratio.low > limit and drift.slower or {}
  return { status = "inconclusive", ratio = ratio, load = cause.load }
end

---@param measured opsh.Measurement
---@param baseline opsh.Baseline
---@param limit number
---@return opsh.Judgement
function judge.by_baseline(measured, baseline, limit)
  local ratio = {}
  for name, seconds in pairs(measured.seconds) do
    ratio[name] = seconds / baseline.seconds
  end
  local judgement = decide(measured, ratio, limit, drift_since(measured, baseline))
  judgement.change = judgement.load and measured.loads[judgement.load] / baseline.calibration[judgement.load]
  return judgement
end

---Both kernels met the same machine, but a busy core slows only one that has threads.
---@param measured opsh.Measurement of two kernels
---@param limit number
---@return opsh.Judgement
function judge.by_other_kernel(measured, limit)
  local drift = { slower = { factor = 1 }, faster = { factor = 1 }, is_crowded = measured.loads.cores ~= nil }
  return decide(measured, assert(measured.ratio), limit, drift)
end

---Whether a measurement is firm enough to be a baseline, whose error would be in every later verdict.
---@param measured opsh.Measurement
---@param limit? number the case's, which is good enough once no more rounds will be taken
---@return boolean
function judge.is_steady(measured, limit)
  local widest = math.max(STEADY, limit or STEADY)
  return measured.rounds >= ROUNDS_TO_ACCEPT and measured.seconds.high <= widest * measured.seconds.low
end

return judge
