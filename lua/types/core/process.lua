---@meta opsh.core.process

---@class opsh.Frame
---@field module string
---@field symbol? string
---@field offset integer

---How a worker ended.
---@class opsh.Ending
---@field signal? string
---@field status? integer
---@field stopped? "time"|"output" the limit at which its parent stopped it
---@field activity? string
---@field native_function? string
---@field access? string a stray access that a guard stopped
---@field address? integer
---@field progress integer
---@field frames opsh.Frame[]
---@field printed? string

---@class opsh.WorkerHandle
local Worker = {}

---Kills the worker if it still runs.
function Worker:close() end

---@return opsh.Ending
function Worker:ending() end

local process = {}

---Forks, and runs `work` in the child.
---@param work function
---@param time_limit number on each activity, in seconds
---@return opsh.WorkerHandle
function process.spawn(work, time_limit) end

---Waits a moment for news, and enforces the limits.
---@param workers opsh.WorkerHandle[]
---@return opsh.WorkerHandle? worker
---@return string|false news bytes that it sent, or false once it has ended
function process.wait(workers) end

---@param bytes string
function process.send(bytes) end

---In a worker, starts the time limit on an activity, or with nil stops it. Returns the previous arguments.
---@param activity? string
---@param is_patient? boolean each call of an operator or a C function starts the limit again
---@return string?, boolean?
function process.doing(activity, is_patient) end

---Notes a number that outlives a crash.
---@param count integer
function process.progress(count) end

---What this worker has printed.
---@return string?
function process.output() end

---@return integer
function process.output_size() end

---@param size integer
function process.rewind_output(size) end

---@return boolean
function process.is_worker() end

---Until called with nil, a crash or an `exit` in this process prints the activity and exits with `status`.
---@param activity? string
---@param status integer
function process.forbid_exit(activity, status) end

---Replaces this process with a command.
---@param words string[]
function process.restart(words) end

---@return integer
function process.id() end

return process
