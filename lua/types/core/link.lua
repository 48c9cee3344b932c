---@meta opsh.core.link

---To a server, or one session with it.
---@class opsh.Link
local Link = {}

---Sends the server a socket, a file in memory, and this process's standard output and error.
---@return opsh.Link session
function Link:open_session() end

---@param bytes string
function Link:send(bytes) end

---@param milliseconds integer to wait at most
---@return string? bytes perhaps none; nil once the other end is closed
function Link:receive(milliseconds) end

---Copies a tensor into the session's memory.
---@param offset integer
---@param tensor opsh.Tensor
---@return integer bytes
function Link:write(offset, tensor) end

---@param offset integer
---@param tensor opsh.Tensor filled from the session's memory
function Link:read(offset, tensor) end

---In the process that started a server, this also waits a moment for it to end.
function Link:close() end

---Keeps the link to a server open when this process restarts.
---@return integer file for `take_over`
function Link:hand_over() end

local link = {}

---Starts a program, with the server's end of the link as its standard input.
---@param program string
---@param ... string its arguments
---@return opsh.Link
function link.start(program, ...) end

---@param file integer
---@return opsh.Link
function link.take_over(file) end

---@return integer how many files the links hold open
function link.count_files() end

---@param tensor opsh.Tensor
---@return integer address of its first element
function link.address(tensor) end

return link
