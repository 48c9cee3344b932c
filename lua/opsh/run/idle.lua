-- Finds the users' kernels that were declared and never called. Each makes the run inconclusive, unless it says
-- `skip`, the user's selection left it out, or a case on it has fallen short anyway.

local results = require "opsh.run.results"
local selection = require "opsh.run.select"
local verdicts = require "opsh.verdict"

local idle = {}

---One declaration of a kernel, which several specs may have.
---@class opsh.Account
---@field kernel opsh.KernelOutline
---@field views table<opsh.Spec, boolean> the specs that have it
---@field has_run? boolean

---A case that could call a kernel.
---@class opsh.Chance
---@field case opsh.CaseOutline
---@field share opsh.Share
---@field is_rival? boolean only as the kernel that another is held against

---@class opsh.Ledger
---@field accounts opsh.Account[]
---@field by_key table<opsh.Spec, table<string, opsh.Account>>
---@field settings opsh.Settings
local Ledger = {}
Ledger.__index = Ledger

---@param specs opsh.Spec[]
---@param settings opsh.Settings
---@return opsh.Ledger
function idle.ledger(specs, settings)
  local ledger, by_origin = { accounts = {}, by_key = {}, settings = settings }, {}
  for _, spec in ipairs(specs) do
    ledger.by_key[spec] = {}
    for _, kernel in ipairs(spec.kernels) do
      if not kernel.is_excused and kernel.name == (settings.kernel or kernel.name) then
        if not by_origin[kernel.origin] then
          by_origin[kernel.origin] = { kernel = kernel, views = {} }
          table.insert(ledger.accounts, by_origin[kernel.origin])
        end
        ledger.by_key[spec][kernel.key] = by_origin[kernel.origin]
        by_origin[kernel.origin].views[spec] = true
      end
    end
  end
  return setmetatable(ledger, Ledger)
end

---@param spec opsh.Spec
---@param key string
function Ledger:note_call(spec, key)
  local account = self.by_key[spec] and self.by_key[spec][key]
  if account then
    account.has_run = true
  end
end

local REACHES_GRADIENT = { gradient = true, sweep = true }

---@param kernel opsh.KernelOutline
---@param case opsh.CaseOutline
---@return opsh.Chance?
local function find_chance(kernel, case)
  local is_about = case.op == kernel.op or case.op == kernel.forward and REACHES_GRADIENT[case.kind]
  for _, share in ipairs(case.shares) do
    if share.kernel == kernel.name and (is_about or case.kind == "test") then
      return { case = case, share = share }
    end
  end
  -- A test may call anything.
  local is_rival = is_about and case.against == kernel.name
  if case.shares[1] and (is_rival or case.kind == "test" and not case.shares[1].kernel) then
    return { case = case, share = case.shares[1], is_rival = is_rival }
  end
end

---@param account opsh.Account
---@param cases opsh.CaseOutline[]
---@return opsh.Chance[] chances in an order that every shard agrees on, the likely ones first
local function list_chances(account, cases)
  local chances = {}
  for _, case in ipairs(cases) do
    local chance = account.views[case.spec] and not case.skip and find_chance(account.kernel, case)
    if chance then
      table.insert(chances, chance)
    end
  end
  table.sort(chances, function(a, b)
    if (a.case.kind == "test") ~= (b.case.kind == "test") then
      return b.case.kind == "test"
    end
    return a.case.id < b.case.id
  end)
  return chances
end

---@param account opsh.Account
---@param result_of table<string, opsh.Result> by id, for this shard's cases
---@return boolean is_excused
---@return opsh.Chance[] chances among the selected cases that run, in any shard
function Ledger:weigh(account, result_of)
  local settings, selected = self.settings, {}
  local all, chances = list_chances(account, settings.declared), list_chances(account, settings.selected)
  local is_excused = #chances < #all or #chances == 0 and (settings.filter or settings.case) ~= nil
  for _, chance in ipairs(chances) do
    local result = result_of[chance.case.id]
    if not selection.skips(chance.case, settings) then
      table.insert(selected, chance)
    elseif chance.is_rival then
      is_excused = true
    end
    is_excused = is_excused or result ~= nil and (result.status == "failed" or result.status == "inconclusive")
  end
  return is_excused, selected
end

---@param account opsh.Account
---@param chances opsh.Chance[]
---@return string
local function explain(account, chances)
  local has_cases = false
  for spec in pairs(account.views) do
    has_cases = has_cases or #spec.cases > 0
  end
  if not has_cases then
    return "no spec with cases has it: name its file on the command line before them, or `dofile` it"
  elseif chances[1] and chances[1].share.kernel then
    return "each case was declined, or did not come to call it"
  elseif account.kernel.forward then
    return "no gradient case or sweep that ran is about it"
  end
  return "no case that ran is about it"
end

---@param account opsh.Account
---@param chances opsh.Chance[]
---@return opsh.Result
local function report(account, chances)
  local kernel = account.kernel
  local summary = "kernel '%s' of %s never ran, so it is not checked: %s\n"
    .. 'Give it a case that it takes, or excuse it with `skip = "why"`.'
  local verdict = verdicts.inconclusive(summary, kernel.name, kernel.op, explain(account, chances))
  verdict.kernel = kernel.name
  local id = ("%s/kernel/%s"):format(kernel.op, kernel.name)
  local case = { id = id, op = kernel.op, kind = "kernel", name = kernel.name, file = kernel.file, line = kernel.line }
  return results.new(case, { verdict })
end

---One shard answers for each kernel: the one that has its first chance. If the kernel has not run there, that shard
---tries the others' cases until it does. Otherwise every shard would leave the kernel to the rest.
---@param finished opsh.Result[]
---@param try fun(chances: opsh.Chance[], is_settled: fun(): boolean)
---@return opsh.Result[]
function Ledger:settle(finished, try)
  local result_of, found = {}, {}
  for _, result in ipairs(finished) do
    result_of[result.id] = result
  end
  for _, account in ipairs(self.accounts) do
    local is_excused, chances, elsewhere = account.has_run, {}, {}
    if not is_excused then
      is_excused, chances = self:weigh(account, result_of)
    end
    if not is_excused and (not chances[1] or result_of[chances[1].case.id]) then
      for _, chance in ipairs(chances) do
        if not result_of[chance.case.id] then
          table.insert(elsewhere, chance)
        end
      end
      try(elsewhere, function()
        return account.has_run == true
      end)
      if not account.has_run then
        table.insert(found, report(account, chances))
      end
    end
  end
  return found
end

return idle
