---@meta opsh.core.interrupt

local interrupt = {}

---Calls `work`, which Ctrl-C stops. From now on the key does nothing outside such a call.
---@param work function
---@param ... any
---@return boolean was_interrupted
function interrupt.call(work, ...) end

---@return boolean
function interrupt.is_pressed() end

---Lets Ctrl-C stop the coroutine that calls this.
function interrupt.follow() end

return interrupt
