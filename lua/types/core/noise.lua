---@meta opsh.core.noise

---@class opsh.NoiseSettings
---@field seed? integer|string
---@field unit? number a result moves by half of this to all of it, relatively; with 0, roundings are only counted
---@field sum_unit? number the same for the terms of a sum; the default is `unit`
---@field tiny? number a nonzero result below this also moves by up to `underflow`
---@field underflow? number the default is `tiny`
---@field largest? number a result above this becomes infinite

local noise = {}

---Starts Monte Carlo arithmetic: every float64 result that rounds is moved at random.
---@param settings opsh.NoiseSettings
function noise.start(settings) end

---@return integer roundings the operations that rounded a float64 result
---@return integer escapes how often floating elements left tensor arithmetic
function noise.stop() end

return noise
