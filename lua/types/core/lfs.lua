---@meta opsh.core.lfs
-- A failure returns nil, a message and errno.

---@class opsh.Attributes
---@field mode "file"|"directory"|"link"|"socket"|"named pipe"|"char device"|"block device"
---@field dev integer
---@field ino integer
---@field size integer
---@field modification integer
---@field change integer

local lfs = {}

---The attributes of what the path leads to, or just the one that is named.
---@param path string
---@param field? string
---@return any attributes
---@return string? message
---@return integer? errno
function lfs.attributes(path, field) end

---As `attributes`, but of a symbolic link itself.
---@param path string
---@param field? string
---@return any attributes
---@return string? message
function lfs.symlinkattributes(path, field) end

---@param path string
---@return true? changed
---@return string? message
function lfs.chdir(path) end

---@param path string
---@return true? made
---@return string? cause
function lfs.mkdir(path) end

---@return string? path
---@return string? message
function lfs.currentdir() end

---The absolute path, with every symbolic link followed.
---@param path string
---@return string? resolved
---@return string? message
function lfs.realpath(path) end

---Iterates over the names in a folder, with "." and "..". Raises if it cannot be read.
---@param path string
---@return fun(): string?
function lfs.dir(path) end

return lfs
