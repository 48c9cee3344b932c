-- A golden database or a history. Both are mostly zeros, so an input holds each run of them as a zero and a length.

local file = require "opsh.file"
local goldens = require "opsh.store.goldens"
local html = require "opsh.report.html"
local problem = require "opsh.problem"
local records = require "opsh.store.records"

local fixtures = arg[0]:gsub("[^/]*$", "") .. "../../lua/test/fixtures/"
local PAGE = 4096

local function packed(name)
  return (assert(file.read(fixtures .. name)):gsub("\0+", function(zeros)
    return ("<xI2"):pack(#zeros)
  end))
end

local function unpacked(input)
  local bytes = input:gsub("\0(..)", function(length)
    return ("\0"):rep(("<I2"):unpack(length) % (2 * PAGE))
  end)
  return bytes .. ("\0"):rep(-#bytes % PAGE)
end

local function read_goldens(path)
  local store <close> = goldens.open(path)
  for _, entry in ipairs(records.align(records.GOLDEN, { store.db })) do
    store:get(entry.key.id)
  end
  for _, entry in ipairs(records.align(records.BASELINE, { store.db })) do
    store:baseline(entry.key.id, entry.key.kernel, entry.key)
  end
end

local function try(input, path)
  assert(file.write(path .. ".db", unpacked(input)))
  local ok, raised = pcall(input:find "opsH" and html.history_page or read_goldens, path .. ".db", "", 2)
  if not ok then
    return assert(problem.is(raised) and raised.message:gsub(" %- .*", ""), raised)
  end
end

return { try = try, words = { "NULL", "TEXT", "\7", "\13" }, seeds = { packed "golden-v1.db", packed "history-v1.db" } }
