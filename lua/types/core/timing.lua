---@meta opsh.core.timing

---Makes so many calls in a C loop, and gives the seconds of each.
---@alias opsh.Loop fun(calls: integer): number

local timing = {}

---A loop over a built-in kernel, which is planned once.
---@param handle userdata
---@param kernel string
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param outputs opsh.Values
---@return opsh.Loop
function timing.builtin(handle, kernel, inputs, attrs, outputs) end

---A loop over `run(first, second, third)`.
---@param run function
---@param first? any
---@param second? any
---@param third? any
---@return opsh.Loop
function timing.lua(run, first, second, third) end

---Calls `run`, and gives a loop over the native calls that it made. There is none if it made none or too many, or
---if a call may have depended on the result of another.
---@param run function
---@return opsh.Loop?
---@return integer? calls
function timing.record(run) end

---Sets up the calibration loads, so that forks need not.
function timing.prepare_loads() end

---@param name "clock"|"compute"|"cache"|"memory"|"threads"|"handoff"
---@return number seconds
function timing.load(name) end

---A copy in fresh pages.
---@param source opsh.Tensor
---@param offset integer in bytes from the start of a huge page; a multiple of 64
---@param is_read_only? boolean
---@return opsh.Tensor
function timing.place(source, offset, is_read_only) end

---Overwrites a tensor with bytes that are no kernel's result.
---@param tensor opsh.Tensor
---@return opsh.Tensor
function timing.poison(tensor) end

---Whether this process has had a second thread since it was forked.
---@return boolean
function timing.has_used_threads() end

return timing
