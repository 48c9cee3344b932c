---@meta opsh.core.check

---See src/verdict/compare.h.
---`tally` ignores `nmse`, which is on the output as a whole.
---@class opsh.Tolerance: opsh.given.Tolerance
---@field rule? "bits"|"exact"|"within" by default "within"
---@field bound? opsh.Tensor float64, one for each element
---@field zero_atol? number

local check = {}

---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param tolerance opsh.Tolerance
---@return integer wrong
---@return number worst_error
---@return number worst_share
---@return boolean nonzero whether anything but zeros is expected
---@return boolean informative whether all zeros would have been wrong
---@return integer unjudged
---@return number? bias the least-squares ratio of the results to the expected values, less 1
function check.tally(got, expected, tolerance) end

---Each element's error over its tolerance.
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param tolerance opsh.Tolerance
---@return opsh.Tensor
function check.shares(got, expected, tolerance) end

---The same dtype, shape, LoD and bytes.
---@param a opsh.Tensor
---@param b opsh.Tensor
---@return boolean
function check.same_bits(a, b) end

---@param a opsh.Tensor
---@param b opsh.Tensor
---@return boolean same_shape
---@return boolean same_lod
function check.same_layout(a, b) end

---@param a number
---@param b number
---@param dtype string
---@return number
function check.ulps(a, b, dtype) end

---A hash of the bytes, the same on every machine.
---@param bytes string|opsh.Tensor
---@return integer
function check.digest(bytes) end

---Moves each float64 element by a relative amount between half of `amplitude` and all of it.
---@param source opsh.Tensor
---@param amplitude number
---@param seed integer
---@param spares_round_numbers? boolean leave small multiples of a half, which are often thresholds, as they are
---@return opsh.Tensor
function check.jitter(source, amplitude, seed, spares_round_numbers) end

---@param mode "nearest"|"up"|"down"
function check.round_toward(mode) end

---See src/verdict/differences.h.
---@param model { base: opsh.Tensor, bound: opsh.Tensor, noise: opsh.Tensor, rounding: number, sum_unit: number }
---@param step number
---@param scale number
---@param is_dense boolean
---@param moved opsh.Tensor[] the outputs at four points
---@return opsh.Tensor slope
---@return opsh.Tensor allowances
---@return number common
---@return number signal
---@return number truncation
---@return number roundoff
---@return number negligible
---@return number unseen
---@return number length
function check.differences(model, step, scale, is_dense, moved) end

---See src/verdict/screen.h.
---@param model table as for `differences`
---@param screening table
---@return table found with the fields of Screened
function check.screen(model, screening) end

---@param slope opsh.Tensor
---@param allowances opsh.Tensor
---@param weights opsh.Tensor
---@return number sum
---@return number allowed
function check.weigh(slope, allowances, weights) end

return check
