-- --update: stores what was accepted, all in one transaction. A result that says "accepted" is held back until then.

local update = {}

---@param result opsh.Result
---@return boolean
function update.has_accepted(result)
  for _, outcome in ipairs(result.outcomes) do
    ---@cast outcome opsh.Verdict
    if outcome.golden or outcome.baseline then
      return true
    end
  end
  return false
end

---@param result opsh.Result
---@param why string
local function withdraw(result, why)
  for _, outcome in ipairs(result.outcomes) do
    ---@cast outcome opsh.Verdict
    if outcome.golden then
      outcome.note = "golden not stored: " .. why
    elseif outcome.baseline then
      outcome.note = outcome.note:gsub(", baseline %a+[^,]*$", "") .. ", baseline not stored: " .. why
    end
    outcome.golden, outcome.baseline = nil, nil
  end
end

---Nothing is accepted from a case in which any kernel fell short.
---@param held opsh.Result[]
---@param database string
---@return any problem if nothing could be stored
function update.store(held, database)
  local goldens, baselines = {}, {}
  for _, result in ipairs(held) do
    if result.status ~= "passed" then
      withdraw(result, "another kernel fell short")
    end
    local golden
    for _, outcome in ipairs(result.outcomes) do
      ---@cast outcome opsh.Verdict
      golden, baselines[#baselines + 1] = golden or outcome.golden, outcome.baseline
    end
    goldens[#goldens + 1] = golden
  end
  if #goldens + #baselines == 0 then
    return nil
  end
  local ok, raised = pcall(require("opsh.store.goldens").update, database, { goldens = goldens, baselines = baselines })
  for _, result in ipairs(ok and {} or held) do
    withdraw(result, "the database could not be written")
  end
  return not ok and raised or nil
end

return update
