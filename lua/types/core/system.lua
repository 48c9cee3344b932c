---@meta opsh.core.system

local system = {}

---Monotonic wall-clock seconds.
---@return number
function system.clock() end

---The instruction set in use, after capping it if a level is given.
---@param cap? "baseline"|"avx2"|"avx512"
---@return string
function system.isa(cap) end

---The threads that a built-in kernel may use, after setting them if a count is given.
---@param count? integer
---@return integer
function system.threads(count) end

---The cores that the process may use: those of its affinity at the start, or fewer under a cgroup's quota.
---@return integer
function system.cores() end

---The bytes of memory that the process may use: the machine's, or fewer under a cgroup's limit.
---@return integer
function system.memory() end

---Frees the tensors that have died, and leaves the next few megabytes of them alone.
function system.defer_collection() end

---How often this process has run out of memory, after adding those of a worker if they are given.
---@param more? integer
---@return integer
function system.shortages(more) end

---@param descriptor integer
---@return boolean
function system.is_terminal(descriptor) end

return system
