-- Where a record came from: its spec's path from the database's folder, which is the same in every checkout.

local file = require "opsh.file"

local origin = {}

---@param path string
---@return string[]
local function absolute_steps(path)
  local steps = {}
  for step in file.absolute(path):gmatch "[^/]+" do
    if step == ".." then
      steps[#steps] = nil
    elseif step ~= "." then
      steps[#steps + 1] = step
    end
  end
  return steps
end

---@param database string
---@param path string
---@return string
function origin.of(database, path)
  local from, to, shared = absolute_steps(database .. "/.."), absolute_steps(path), 0
  while from[shared + 1] and from[shared + 1] == to[shared + 1] do
    shared = shared + 1
  end
  return ("../"):rep(#from - shared) .. table.concat(to, "/", shared + 1)
end

---The absolute path of a spec, from what `origin.of` returned.
---@param database string
---@param relative string
---@return string
function origin.path(database, relative)
  return "/" .. table.concat(absolute_steps(database .. "/../" .. relative), "/")
end

return origin
