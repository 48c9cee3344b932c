-- Usage: opsh run tools/fuzz/run.lua TARGET FOLDER SEED COUNT|SECONDSs
--
-- tools/fuzz/targets/TARGET.lua returns a table:
--   seeds   valid inputs, as strings
--   words   strings worth inserting (optional)
--   draw    function() that returns an input, for a target that has no use for mutation (optional)
--   suffix  of the input's file name (optional)
--   beside  other files that an input may name: their contents by name (optional)
--   try     function(input, path), where `path` holds the input. It returns nothing if the input was accepted, or
--           the message that refused it, and raises on a fault.
-- An input that brings a new kind of message is kept for further mutation. After a fault or a crash, the input that
-- caused it is the one left in FOLDER.

local here = arg[0]:match "(.*)/" or "."
package.path = ("%s/?.lua;%s/../../lua/test/?.lua;%s"):format(here, here, package.path)

local file = require "opsh.file"
local mutate = require "mutate"

local MOST_KEPT = 2000

local name, folder, seed, length = arg[1], arg[2], math.tointeger(arg[3]), arg[4] or ""
local count, seconds = math.tointeger(length), tonumber(length:match "^(.*)s$" or "")
assert(seed and (count or seconds), "usage: run.lua TARGET FOLDER SEED COUNT|SECONDSs")

local target = require("targets." .. name)
local path = folder .. "/input" .. (target.suffix or "")
assert(file.make_folders(folder))
for other, content in pairs(target.beside or {}) do
  assert(file.write(folder .. "/" .. other, content))
end
math.randomseed(seed)

local function try(input)
  assert(file.write(path, input))
  local ok, result = pcall(target.try, input, path)
  if not ok then
    io.stderr:write(("%s, seed %d: fault on %s: %s\n"):format(name, seed, path, result))
    os.exit(1)
  end
  return result
end

local function kind_of(message)
  return (tostring(message):gsub('".*"', ""):gsub("%b[]", ""):gsub("%-?%d+", ""))
end

local corpus, seen, kinds = {}, {}, 0
for position, input in ipairs(target.seeds) do
  local message = try(input)
  assert(not message, message)
  corpus[position] = input
end

local tried, accepted, deadline = 0, 0, clock() + (seconds or math.huge)
while tried ~= count and clock() < deadline do
  local pool = math.random(2) == 1 and target.seeds or corpus
  local input = target.draw and target.draw() or mutate(pool[math.random(#pool)], corpus, target.words or { "" })
  local message = try(input)
  local kind = kind_of(message)
  if not seen[kind] and #corpus < MOST_KEPT then
    seen[kind], kinds, corpus[#corpus + 1] = true, kinds + 1, input
  end
  tried, accepted = tried + 1, accepted + (message and 0 or 1)
end
print(("%s: %d inputs from seed %d, %d accepted, %d kinds of outcome"):format(name, tried, seed, accepted, kinds))
