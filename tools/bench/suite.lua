-- Collects the groups and cases that the files of a folder declare.
local lfs = require "opsh.core.lfs"

local suite = {}

local function case_files(folder)
  local paths = {}
  for name in lfs.dir(folder) do
    paths[#paths + 1] = name:match "%.lua$" and folder .. "/" .. name or nil
  end
  table.sort(paths)
  return paths
end

local function holds_all(id, texts)
  for _, text in ipairs(texts) do
    if not id:find(text, 1, true) then
      return false
    end
  end
  return true
end

---@param filters string[]
---@return table[] groups those with a case that passes the filters
function suite.load(folder, filters)
  local groups, by_name = {}, {}
  local function declare_group(group_name, options)
    local group = by_name[group_name] or { name = group_name, cases = {} }
    by_name[group_name], group.goal = group, options and options.goal or group.goal
    return function(name)
      return function(case)
        if holds_all(group_name .. ": " .. name, filters) then
          case.name, group.cases[#group.cases + 1] = name, case
          groups[#groups + 1] = #group.cases == 1 and group or nil
        end
      end
    end
  end
  for _, path in ipairs(case_files(folder)) do
    assert(loadfile(path))(declare_group)
  end
  return groups
end

return suite
