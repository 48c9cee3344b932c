-- Chooses the cases and kernels that the options ask for.

local fields = require "opsh.fields"
local problem = require "opsh.problem"

local selection = {}

---@param cases opsh.Case[]
---@param name string
local function check_kernel_exists(cases, name)
  local known = {}
  for _, case in ipairs(cases) do
    for _, kernel in ipairs(case.kernels or {}) do
      known[kernel.name] = true
    end
  end
  if not known[name] then
    problem.raise("no case runs on that kernel: %s", fields.unknown(name, fields.sorted_keys(known), "kernel"))
  end
end

---@param case opsh.Case
---@param settings opsh.Settings
---@return (opsh.Kernel|false)[] false stands for the one run of a case that needs no kernel
function selection.kernels(case, settings)
  if not (case.kernels and settings.kernel) then
    return case.kernels or { false }
  end
  return { case.kernels[fields.index_of(fields.names(case.kernels), settings.kernel)] }
end

---Shards deal the cases out like cards, which spreads each spec's slow ones too.
---@param cases opsh.Case[]
---@param settings opsh.Settings
---@return opsh.Case[]
function selection.cases(cases, settings)
  local matching, chosen, shard = {}, {}, settings.shard or { index = 1, count = 1 }
  for _, case in ipairs(cases) do
    local is_match = case.id:find(settings.filter or "", 1, true) and case.id == (settings.case or case.id)
    matching[#matching + 1] = is_match and case or nil
  end
  if settings.kernel and #matching > 0 then
    check_kernel_exists(matching, settings.kernel)
  end
  local dealt = 0
  for _, case in ipairs(matching) do
    if case.skip or #selection.kernels(case, settings) > 0 then
      chosen[#chosen + 1] = dealt % shard.count == shard.index - 1 and case or nil
      dealt = dealt + 1
    end
  end
  return chosen
end

return selection
