-- Order statistics, which a few wild samples cannot move.

local statistics = {}

---@param samples number[]
---@return number[]
local function sorted(samples)
  local copy = table.move(samples, 1, #samples, 1, {})
  table.sort(copy)
  return copy
end

---@param samples number[] at least one
---@param share number from 0 to 1
---@return number
function statistics.quantile(samples, share)
  local ordered, position = sorted(samples), 1 + share * (#samples - 1)
  local below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
  return below + (above - below) * (position % 1)
end

---@param samples number[]
---@return number
function statistics.median(samples)
  return statistics.quantile(samples, 0.5)
end

---The median absolute deviation, as a share of the median.
---@param samples number[]
---@return number
function statistics.spread(samples)
  local median, deviations = statistics.median(samples), {}
  for i, sample in ipairs(samples) do
    deviations[i] = math.abs(sample - median)
  end
  return statistics.median(deviations) / median
end

---The chance, at each end of an interval, that the true median lies beyond it.
local RISK = 0.04

---Where the true median lies, by the sign test, which assumes no distribution. For a few samples that is their range.
---@param samples number[] independent ones
---@return number low
---@return number high
function statistics.interval(samples)
  local ordered, count = sorted(samples), #samples
  local rank, term = 1, 0.5 ^ count
  local chance = term
  while true do
    term = term * (count - rank + 1) / rank
    chance = chance + term
    if chance > RISK then
      return ordered[rank], ordered[count + 1 - rank]
    end
    rank = rank + 1
  end
end

return statistics
