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

---Sends as much as the worker takes at once.
---@param bytes string
---@param told integer how many of them were sent before
---@return integer told
function Worker:tell(bytes, told) end

---@param seconds number the time limit from now on
function Worker:limit(seconds) end

local process = {}

---Forks, and runs `work` in the child.
---@param work function
---@param time_limit number on each activity, in seconds
---@param may_restart? boolean it may call `restart`
---@return opsh.WorkerHandle
function process.spawn(work, time_limit, may_restart) end

---Waits a moment for news from them or from the parent, and enforces the limits.
---@param workers opsh.WorkerHandle[]
---@return opsh.WorkerHandle? worker
---@return string|false news bytes that it sent, or false once it has ended
function process.wait(workers) end

---@param bytes string
function process.send(bytes) end

---@param waits? boolean
---@return string bytes from the parent; perhaps none
function process.receive(waits) end

---Ends a worker at once.
---@param is_done boolean false after an error
function process.leave(is_done) end

---In a worker, starts the time limit on an activity, or with nil stops it. Returns the previous arguments.
---@param activity? string
---@param counts_calls? boolean each call of an operator or a C function starts the limit again
---@return string?, boolean?
function process.doing(activity, counts_calls) end

---Notes a number that outlives a crash.
---@param count integer
function process.progress(count) end

---What this worker has printed.
---@param is_whole? boolean otherwise a long text loses its middle, and an empty one is nil
---@return string?
function process.output(is_whole) end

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

---Starts opsh anew in this process. A worker stays one.
---@param words string[] the command line
---@param message string for `resume`
function process.restart(words, message) end

---@return string? message if this process has been restarted
function process.resume() end

---@param name string of an environment variable
---@param value? string
function process.set_variable(name, value) end

---@return boolean whether a fork would lose threads
function process.has_threads() end

---@return boolean
function process.has_children() end

---@return integer
function process.id() end

return process
