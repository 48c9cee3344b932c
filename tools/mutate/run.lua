-- Usage: opsh run tools/mutate/run.lua CORPUS FOLDER SEED COUNT|MUTANT OPSH [OPTION ...]
--
-- Sweeps mutants of the sound kernels in CORPUS, which is laid out as tools/score.sh describes, with the command OPSH.
-- The variants take turns, each with its mutants in an order drawn from SEED, until COUNT have been swept. A mutant is
-- set aside if it does not compile, or if its object code has been seen before. The original must pass first.
--
-- FOLDER/results.tsv gets a row for each mutant, and FOLDER/reports what each sweep printed. A second run resumes after
-- those rows, and never changes one. Given a MUTANT's name in place of COUNT, it sweeps that one again, prints the
-- report, records nothing, and leaves the mutated corpus in FOLDER/MUTANT.

package.path = ("%s/?.lua;%s"):format(arg[0]:match "(.*)/" or ".", package.path)

local Variant = require "variant"
local file = require "opsh.file"

local COLUMNS = { "mutant", "kind", "outcome", "object", "diff" }
local IS_SWEPT = { killed = true, survived = true, inconclusive = true }

local seed, count, opsh = math.tointeger(arg[3]), math.tointeger(arg[4]), table.move(arg, 5, #arg, 1, {})
assert(seed and opsh[1], "usage: run.lua CORPUS FOLDER SEED COUNT|MUTANT OPSH [OPTION ...]")
local corpus, folder = file.absolute(arg[1]):gsub("/+$", ""), file.absolute(arg[2])
local results_path = folder .. "/results.tsv"

---@alias mutate.Row { mutant: string, kind: string, outcome: string, object: string, diff: string }

---@type mutate.Row[], table<string, mutate.Row>, table<string, true>
local rows, row_of, seen_objects = {}, {}, {}
---@type table<string, integer> by outcome, without the originals
local totals = { killed = 0, survived = 0, inconclusive = 0, invalid = 0, unchanged = 0, duplicate = 0 }

---@param row mutate.Row
local function remember(row)
  table.insert(rows, row)
  row_of[row.mutant], seen_objects[row.object] = row, true
  if row.kind ~= "original" then
    totals[row.outcome] = totals[row.outcome] + 1
  end
end

---@return integer
local function count_swept()
  return totals.killed + totals.survived + totals.inconclusive
end

local function read_results()
  if not file.read(results_path) then
    assert(file.write(results_path, table.concat(COLUMNS, "\t") .. "\n"))
  end
  for line in assert(file.read(results_path)):gmatch "\n([^\n]+)" do
    local row, next_cell = {}, line:gmatch "[^\t]*"
    for _, column in ipairs(COLUMNS) do
      row[column] = next_cell()
    end
    remember(row)
  end
end

---@param row mutate.Row
local function record(row)
  local results <close> = assert(io.open(results_path, "a"))
  assert(results:write(table.concat({ row.mutant, row.kind, row.outcome, row.object, row.diff }, "\t"), "\n"))
  remember(row)
end

---@param variant mutate.Variant
---@param mutant mutate.Mutant
---@return mutate.Row
local function judge(variant, mutant)
  local known, scratch = row_of[mutant.id], folder .. "/current"
  if known then
    assert(known.diff == mutant.diff, results_path .. " is of another corpus, or of other mutations")
    return known
  end
  local object = variant:build(mutant, scratch)
  local outcome, report
  if not object then
    outcome = "invalid"
  elseif mutant.mutation and seen_objects[object] then
    outcome = object == row_of[variant.original.id].object and "unchanged" or "duplicate"
  else
    outcome, report = variant:sweep(scratch, opsh)
    assert(file.write(("%s/reports/%s.txt"):format(folder, mutant.id), report))
  end
  if not mutant.mutation and outcome ~= "survived" then
    error(("%s, which is not mutated, does not pass:\n%s"):format(mutant.id, report or "it does not compile"), 0)
  end
  record { mutant = mutant.id, kind = mutant.kind, outcome = outcome, object = object or "", diff = mutant.diff }
  return row_of[mutant.id]
end

---@param list any[]
local function shuffle(list)
  for i = #list, 2, -1 do
    local j = math.random(i)
    list[i], list[j] = list[j], list[i]
  end
end

---Goes on until one of the variant's mutants is swept, or none is left.
---@param variant mutate.Variant
local function take_turn(variant)
  judge(variant, variant.original)
  repeat
    local mutant = table.remove(variant.mutants)
  until not mutant or IS_SWEPT[judge(variant, mutant).outcome]
end

local function sweep_mutants()
  local queue = {}
  math.randomseed(seed)
  for i, sound in ipairs(Variant.list_sound(corpus)) do
    queue[i] = Variant.new(corpus, sound.name, sound.variant)
    shuffle(queue[i].mutants)
  end
  while queue[1] and count_swept() < count do
    local variant = table.remove(queue, 1)
    take_turn(variant)
    if variant.mutants[1] then
      table.insert(queue, variant)
    end
  end
end

local function print_score()
  for _, row in ipairs(rows) do
    if row.kind ~= "original" and IS_SWEPT[row.outcome] and row.outcome ~= "killed" then
      print(("%s %s %s"):format(row.outcome, row.mutant, row.diff))
    end
  end
  local aside = "set aside: $invalid did not compile, $unchanged had the original's object code, $duplicate another's"
  print((aside:gsub("%$(%a+)", totals)))
  local score = ("mutants: $killed of %d killed (%.1f%%), $survived survived, $inconclusive inconclusive"):format(
    count_swept(),
    100 * totals.killed / math.max(count_swept(), 1)
  )
  print((score:gsub("%$(%a+)", totals)))
end

---@param id string
local function rerun(id)
  local name, variant_name, number = id:match "^(.+)%-([%w_]+)%-(%d+)$"
  local variant = Variant.new(corpus, assert(name, "a mutant's name is NAME-VARIANT-NUMBER"), variant_name)
  local mutant = number == "0" and variant.original or variant.mutants[tonumber(number)]
  assert(mutant, ("there is no mutant %s"):format(id))
  assert(variant:build(mutant, folder .. "/" .. id), id .. " does not compile")
  local outcome, report = variant:sweep(folder .. "/" .. id, opsh)
  print(("%s%s %s %s"):format(report, outcome, id, mutant.diff))
end

assert(file.make_folders(folder .. "/reports"))
if count then
  read_results()
  sweep_mutants()
  print_score()
else
  rerun(arg[4])
end
