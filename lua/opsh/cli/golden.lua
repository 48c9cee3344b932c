-- `opsh golden list|show|dump|diff|merge|prune`.

local database = require "opsh.store.database"
local goldens = require "opsh.store.goldens"
local output = require "opsh.report.output"
local problem = require "opsh.problem"
local records = require "opsh.store.records"
local stored = require "opsh.report.stored"
local text = require "opsh.report.text"

local command = {}

---@class opsh.GoldenOptions
---@field db string
---@field filter? string
---@field case? string
---@field kernel? string
---@field shard? any
---@field dry_run? boolean

---@param kind opsh.RecordKind
---@param row opsh.Row
---@return string
local function title(kind, row)
  return text.line(records.title(kind, row))
end

---@param store opsh.GoldenStore
---@param kind opsh.RecordKind
---@param row opsh.Row
---@return opsh.Golden|opsh.Baseline
local function load(store, kind, row)
  local entry = kind == records.GOLDEN and store:get(row.id)
    or kind == records.BASELINE and store:baseline(row.id, row.kernel, row)
  if not entry then
    store.db:refuse("the %s is listed but cannot be read", records.title(kind, row))
  end
  return entry --[[@as any]]
end

---The records whose id holds the filter.
---@param store opsh.GoldenStore
---@param filter? string
---@return opsh.Stored[]
local function matching(store, filter)
  local found = {}
  for _, kind in ipairs(records.KINDS) do
    for _, row in ipairs(records.list(store.db, kind)) do
      found[#found + 1] = row.id:find(filter or "", 1, true) and { kind = kind, row = row } or nil
    end
  end
  return found
end

---@param store opsh.GoldenStore
---@param found opsh.Stored[]
---@param exact boolean
local function print_details(store, found, exact)
  for _, record in ipairs(found) do
    local entry = load(store, record.kind, record.row)
    local lines = { title(record.kind, record.row), "  inputs: " .. text.line(entry.inputs) }
    stored[record.kind.name].details(entry, lines, exact)
    lines[#lines + 1] = ""
    output.print(lines)
  end
end

---@param words string[]
---@param options opsh.GoldenOptions
local function list(words, options)
  local store <close> = goldens.open(options.db)
  local lines = {}
  for i, record in ipairs(matching(store, words[1] or options.filter)) do
    local summary = stored[record.kind.name].summary(load(store, record.kind, record.row))
    lines[i] = ("%s: %s"):format(title(record.kind, record.row), summary)
  end
  output.print(lines)
end

---@param words string[]
---@param options opsh.GoldenOptions
local function show(words, options)
  local store <close> = goldens.open(options.db)
  local filter = words[1] or options.filter
  local found, exactly = matching(store, filter), {}
  if #found == 0 and filter then
    problem.raise('no golden or baseline in %s has an id that holds "%s"', options.db, filter)
  end
  for _, record in ipairs(found) do
    exactly[#exactly + 1] = record.row.id == filter and record or nil
  end
  print_details(store, #exactly > 0 and exactly or found, false)
end

---@param words string[]
---@param options opsh.GoldenOptions
local function dump(words, options)
  database.must_exist(words)
  local store <close> = goldens.open(words[1] or options.db)
  print_details(store, matching(store, options.filter), true)
end

---@param kind opsh.RecordKind
---@param key opsh.Row
---@param old? opsh.Golden|opsh.Baseline
---@param new? opsh.Golden|opsh.Baseline
local function print_difference(kind, key, old, new)
  local describe = stored[kind.name]
  if not (old and new) then
    return output.print {
      ("%s %s: %s"):format(old and "removed" or "added", title(kind, key), describe.summary(old or new)),
    }
  end
  local lines = { "changed " .. title(kind, key) }
  if old.inputs ~= new.inputs then
    lines[2] = ("  inputs: %s -> %s"):format(text.line(old.inputs), text.line(new.inputs))
  end
  describe.differences(old, new, lines)
  output.print(lines)
end

---@param words string[]
---@param options opsh.GoldenOptions
---@return integer status
local function diff(words, options)
  database.must_exist(words)
  local a <close> = goldens.open(words[1])
  local b <close> = goldens.open(words[2] or options.db)
  local status = 0
  for _, kind in ipairs(records.KINDS) do
    for _, rows in ipairs(records.align(kind, { a.db, b.db })) do
      if rows.key.id:find(options.filter or "", 1, true) then
        -- Loaded even when the checksums agree, so that a damaged copy is not called equal.
        local old, new = rows[1] and load(a, kind, rows.key), rows[2] and load(b, kind, rows.key)
        if not (old and new) or rows[1].checksum ~= rows[2].checksum then
          print_difference(kind, rows.key, old, new)
          status = 1
        end
      end
    end
  end
  return status
end

---@param words string[]
---@return integer status
local function merge(words)
  local winner = words[4]
  if winner and winner ~= "ours" and winner ~= "theirs" then
    problem.raise('the side that wins conflicts must be "ours" or "theirs", got "%s"', winner)
  end
  database.must_exist { words[1], words[2], words[3] }
  local conflicts = require("opsh.store.merge").three_way(words[1], words[2], words[3], winner)
  if #conflicts == 0 then
    return 0
  end
  for _, conflict in ipairs(conflicts) do
    io.stderr:write("conflict: ", text.line(conflict), "\n")
  end
  io.stderr:write(
    "Nothing was merged. To let one side win the conflicts, add the word `ours` or `theirs`. In git:\n",
    "  git merge --abort && git -c merge.opsh.driver='opsh golden merge %O %A %B theirs' merge BRANCH\n"
  )
  return 1
end

---@param words string[]
---@param options opsh.GoldenOptions
local function prune(words, options)
  local pruning = require "opsh.store.prune"
  local survey <close> = require("opsh.run.survey").new(words, options --[[@as opsh.Options]])
  survey:load_all(require("opsh.cli.specs").printer(options --[[@as opsh.Options]]))
  local paths = { table.unpack(words) }
  for _, spec in ipairs(survey.specs) do
    table.insert(paths, spec.path)
  end
  local stale, others = pruning.find(options.db, paths, survey.cases)
  local lines = {}
  for i, record in ipairs(stale) do
    lines[i] = "no longer declared: " .. title(record.kind, record.row)
  end
  output.print(lines)
  if #stale > 0 and not options.dry_run then
    pruning.remove(options.db, stale)
  end
  local kept = others > 0 and ("; kept %d of specs that were not given"):format(others) or ""
  output.print { ("%s %d%s"):format(options.dry_run and "would remove" or "removed", #stale, kept) }
end

-- `whole` marks an action that would lose records if it saw only some of them.
local ACTIONS = {
  list = { run = list, usage = "list [FILTER]", least = 0, most = 1 },
  show = { run = show, usage = "show [ID|FILTER]", least = 0, most = 1 },
  dump = { run = dump, usage = "dump [DB]", least = 0, most = 1 },
  diff = { run = diff, usage = "diff OLD [NEW]", least = 1, most = 2 },
  merge = { run = merge, usage = "merge BASE OURS THEIRS [ours|theirs]", least = 3, most = 4, whole = true },
  prune = { run = prune, usage = "prune [--dry-run] SPEC|DIR ...", least = 1, most = math.huge, whole = true },
}

---@param words string[]
---@param options opsh.GoldenOptions
---@return integer status
function command.main(words, options)
  local action = ACTIONS[words[1]]
  if not action then
    problem.raise(
      "usage: opsh golden list|show|dump|diff|merge|prune%s",
      words[1] and (', got "%s"'):format(words[1]) or ""
    )
  elseif #words - 1 < action.least or #words - 1 > action.most then
    problem.raise("usage: opsh golden %s", action.usage)
  elseif options.dry_run and action ~= ACTIONS.prune then
    problem.raise("golden %s does not take --dry-run", words[1])
  end
  for _, option in ipairs(action.whole and { "filter", "case", "kernel", "shard" } or {}) do
    if options[option] then
      problem.raise("golden %s must see every case, so it does not take --%s", words[1], option)
    end
  end
  return action.run(table.move(words, 2, #words, 1, {}), options) or 0
end

return command
