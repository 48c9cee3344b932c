-- Boils rounds of samples down to a time and an interval around it.
--
-- A turn is calm if the calibration loads before and after it ran about as fast as they ever did. Only calm turns
-- count. They are chosen without a look at the kernel's samples, and no sample is ever scaled.

local statistics = require "opsh.timing.statistics"

local summary = {}

---@class opsh.Estimate
---@field median number
---@field low number
---@field high number
---@field fastest number of all turns, calm or not, but for a few

---@class opsh.Measurement
---@field rounds integer those with calm turns
---@field calm number the share of turns that were
---@field seconds opsh.Estimate
---@field spread number
---@field against? opsh.Estimate the other kernel's seconds
---@field ratio? opsh.Estimate to the other kernel, turn by turn
---@field loads table<string, number> seconds
---@field has_lua? boolean

---How much slower than its best a load may be in a calm turn.
local CALM, CALM_MEMORY = 0.08, 0.25
local BEST_SHARE, LEAST_CALM_SHARE, FASTEST_SHARE = 0.05, 0.1, 0.02
---At least one round in this many counts, or one short lull on a busy machine would leave too few for any verdict.
local ROUNDS_PER_VOTE = 3

---@alias opsh.Series fun(round: opsh.Round): number[]?

---@param rounds opsh.Round[]
---@param series opsh.Series
---@param turns? integer[][] by round; by default all
---@return number[] samples
---@return number[] medians of each round that has any
local function gather(rounds, series, turns)
  local all, medians = {}, {}
  for number, round in ipairs(rounds) do
    local samples, kept = series(round) or {}, {}
    for i = 1, turns and #turns[number] or #samples do
      kept[#kept + 1] = samples[turns and turns[number][i] or i]
    end
    table.move(kept, 1, #kept, #all + 1, all)
    medians[#medians + 1] = kept[1] and statistics.median(kept)
  end
  return all, medians
end

---@param rounds opsh.Round[]
---@return table<string, opsh.Series>
local function load_series(rounds)
  local series = {}
  for _, round in ipairs(rounds) do
    for name in pairs(round.loads) do
      series[name] = function(other)
        return other.loads[name]
      end
    end
  end
  return series
end

---@param rounds opsh.Round[]
---@return opsh.Series how far each turn was from calm, which ends at 1
local function disturbance(rounds)
  local best = {}
  for name, series in pairs(load_series(rounds)) do
    best[name] = statistics.quantile(gather(rounds, series), BEST_SHARE)
  end
  return function(round)
    local levels = {}
    for turn = 1, #round.kernel do
      levels[turn] = 0
      for name, samples in pairs(round.loads) do
        local excess = math.max(samples[turn], samples[turn - 1] or 0) / best[name] - 1
        levels[turn] = math.max(levels[turn], excess / (name == "memory" and CALM_MEMORY or CALM))
      end
    end
    return levels
  end
end

---@param rounds opsh.Round[]
---@param levels_of opsh.Series
---@return number level of disturbance that leaves a turn in enough rounds
local function level_for_enough_rounds(rounds, levels_of)
  local calmest = {}
  for number, round in ipairs(rounds) do
    calmest[number] = statistics.quantile(levels_of(round) or {}, 0)
  end
  table.sort(calmest)
  return calmest[math.ceil(#rounds / ROUNDS_PER_VOTE)]
end

---@param rounds opsh.Round[]
---@return integer[][] turns by round: the calm ones or, if there are too few, the calmest
---@return number share that was calm
local function calm_turns(rounds)
  local levels_of = disturbance(rounds)
  local levels, turns, calm = gather(rounds, levels_of), {}, 0
  local share = math.min(1, math.max(LEAST_CALM_SHARE, 6 / #levels))
  local most = math.max(1, statistics.quantile(levels, share), level_for_enough_rounds(rounds, levels_of))
  for number, round in ipairs(rounds) do
    turns[number] = {}
    for turn, level in ipairs(levels_of(round) or {}) do
      turns[number][#turns[number] + 1] = level <= most and turn or nil
      calm = calm + (level <= 1 and 1 or 0)
    end
  end
  return turns, calm / #levels
end

---Samples of one process share its luck, so each round has one vote.
---@param rounds opsh.Round[]
---@param series opsh.Series
---@param turns integer[][]
---@return opsh.Estimate
local function estimate(rounds, series, turns)
  local _, medians = gather(rounds, series, turns)
  local low, high = statistics.interval(medians)
  local fastest = statistics.quantile(gather(rounds, series), FASTEST_SHARE)
  return { median = statistics.median(medians), low = low, high = high, fastest = fastest }
end

---@type table<string, opsh.Series>
local SERIES = {
  kernel = function(round)
    return round.kernel
  end,
  against = function(round)
    return round.against
  end,
  ratio = function(round)
    local ratios = {}
    for turn, other in ipairs(round.against) do
      ratios[turn] = round.kernel[turn] / other
    end
    return ratios
  end,
}

---@param rounds opsh.Round[]
---@param turns integer[][]
---@return table<string, number>
local function typical_loads(rounds, turns)
  local loads = {}
  for name, series in pairs(load_series(rounds)) do
    local samples = gather(rounds, series, turns)
    loads[name] = samples[1] and statistics.median(samples)
  end
  for _, name in ipairs { "cores", "handoff" } do
    local samples = gather(rounds, function(round)
      return round.cores and { round.cores[name] }
    end)
    loads[name] = samples[1] and statistics.median(samples)
  end
  return loads
end

---@param rounds opsh.Round[] at least one
---@return opsh.Measurement
function summary.of(rounds)
  local turns, calm = calm_turns(rounds)
  local samples, medians = gather(rounds, SERIES.kernel, turns)
  local measured = {
    rounds = #medians,
    calm = calm,
    seconds = estimate(rounds, SERIES.kernel, turns),
    spread = statistics.spread(samples),
    loads = typical_loads(rounds, turns),
    has_lua = rounds[1].has_lua,
  }
  if rounds[1].against then
    measured.against, measured.ratio = estimate(rounds, SERIES.against, turns), estimate(rounds, SERIES.ratio, turns)
    measured.ratio.fastest = measured.seconds.fastest / measured.against.fastest
  end
  return measured
end

return summary
