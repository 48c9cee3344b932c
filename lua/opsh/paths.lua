-- A relative path in a spec is relative to that spec; anywhere else, to the working folder.

local paths = {}

---@type string?
local base

---@param path string
---@return string
function paths.folder_of(path)
  return path:match "^(.+)/[^/]*$" or path:match "^/" or "."
end

---Says which spec is being loaded or run, if any.
---@param spec_path? string
function paths.enter(spec_path)
  base = spec_path and paths.folder_of(spec_path)
end

---@param path string
---@return string
function paths.resolve(path)
  if type(path) ~= "string" or not base or base == "." or path:find "^/" then
    return path
  end
  return base .. "/" .. path
end

return paths
