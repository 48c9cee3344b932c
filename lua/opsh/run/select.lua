-- Chooses the cases and kernels that the options ask for.

local fields = require "opsh.fields"
local problem = require "opsh.problem"

local selection = {}

---@param cases opsh.CaseOutline[]
---@param name string
local function check_kernel_exists(cases, name)
  local known = {}
  for _, case in ipairs(cases) do
    for _, share in ipairs(case.shares) do
      if share.kernel then
        known[share.kernel] = true
      end
    end
  end
  if not known[name] then
    problem.raise("no case runs on that kernel: %s", fields.unknown(name, fields.sorted_keys(known), "kernel"))
  end
end

---@param case opsh.CaseOutline
---@param settings opsh.Settings
---@return opsh.Share[]
function selection.shares(case, settings)
  if not settings.kernel then
    return case.shares
  end
  for _, share in ipairs(case.shares) do
    if not share.kernel or share.kernel == settings.kernel then
      return { share }
    end
  end
  return {}
end

---@param case opsh.CaseOutline
---@param settings opsh.Settings
---@return string? why it is not run
function selection.skips(case, settings)
  return case.skip or case.kind == "timing" and not settings.timing and "timing cases run only with --timing" or nil
end

---@param settings opsh.Settings
---@return boolean whether any shard has a case to run
function selection.has_work(settings)
  for _, case in ipairs(settings.selected) do
    for _, share in ipairs(selection.skips(case, settings) and {} or selection.shares(case, settings)) do
      if not share.skip then
        return true
      end
    end
  end
  return false
end

---@param list opsh.CaseOutline[]
---@param is_kept fun(case: opsh.CaseOutline): any
---@return opsh.CaseOutline[]
local function filter(list, is_kept)
  local kept = {}
  for _, case in ipairs(list) do
    if is_kept(case) then
      table.insert(kept, case)
    end
  end
  return kept
end

---The cases of all shards together.
---@param cases opsh.CaseOutline[]
---@param settings opsh.Settings
---@return opsh.CaseOutline[]
function selection.cases(cases, settings)
  local matching = filter(cases, function(case)
    return case.id:find(settings.filter or "", 1, true) and case.id == (settings.case or case.id)
  end)
  if settings.kernel and #matching > 0 then
    check_kernel_exists(matching, settings.kernel)
  end
  return filter(matching, function(case)
    return case.skip or #selection.shares(case, settings) > 0
  end)
end

---Shards deal the cases out like cards, which spreads each spec's slow ones too. They are dealt in the order of their
---ids, since a spec that loops with `pairs` declares them in another order in each run.
---@param cases opsh.CaseOutline[]
---@param shard? { index: integer, count: integer }
---@return opsh.CaseOutline[]
function selection.shard(cases, shard)
  if not shard then
    return cases
  end
  local ids, is_dealt = {}, {}
  for i, case in ipairs(cases) do
    ids[i] = case.id
  end
  table.sort(ids)
  for i, id in ipairs(ids) do
    is_dealt[id] = (i - 1) % shard.count == shard.index - 1
  end
  return filter(cases, function(case)
    return is_dealt[case.id]
  end)
end

return selection
