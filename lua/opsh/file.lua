-- Whole files and folders. A failure returns nil and "PATH: cause".

local core = require "opsh.core.file"
local lfs = require "opsh.core.lfs"
local problem = require "opsh.problem"

local file = {}

---@param path string
---@return string? text
---@return string? message
function file.read(path)
  local handle <close>, message = io.open(path, "rb")
  if not handle then
    return nil, message
  end
  local text, cause = handle:read "a"
  if not text then
    return nil, ("%s: %s"):format(path, cause)
  end
  return text
end

---Replaces the file in one step, or leaves it as it was. An existing file keeps its mode, and a symbolic link is
---followed. A device, a pipe or the standard output is written directly.
---@param path string
---@param content string|any[] text, or a list of strings and tensors
---@return true? written
---@return string? message
function file.write(path, content)
  return core.write(path, type(content) == "table" and content or { content })
end

---Raises a problem if there is none, as when it has been removed.
---@return string
function file.current_folder()
  local folder, cause = lfs.currentdir()
  if not folder then
    problem.raise("cannot find the current folder: %s", assert(cause):match "[^:]*$":sub(2))
  end
  return folder --[[@as string]]
end

---@param path string
---@return string
function file.absolute(path)
  return path:find "^/" and path or file.current_folder() .. "/" .. path
end

---Makes the folder and any missing ones above it.
---@param path string
---@return true? made
---@return string? message
function file.make_folders(path)
  for stop in path:gmatch "[^/]+()" do
    local folder = path:sub(1, stop - 1)
    -- Trying first and looking afterwards is safe when two processes make the same folder.
    local made, cause = lfs.mkdir(folder)
    if not made and lfs.attributes(folder, "mode") ~= "directory" then
      return nil, ("%s: %s"):format(folder, lfs.attributes(folder, "mode") and "Not a directory" or cause)
    end
  end
  return true
end

return file
