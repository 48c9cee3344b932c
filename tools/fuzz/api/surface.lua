-- Finds the functions that a script can reach, so that a new one is fuzzed without being listed.

local lfs = require "opsh.core.lfs"

local surface = {}

local LEFT_OUT = {
  ["opsh.core.journal.listen"] = "would leave a random function to see every native call",
  ["opsh.core.changes.sleep"] = "waits for as long as it is told",
  ["opsh.core.lfs.chdir"] = "would let later calls write outside the fuzzer's folder",
  ["opsh.core.lfs.mkdir"] = "would make folders outside it",
  ["opsh.core.link.start"] = "runs another program",
  ["opsh.core.link.take_over"] = "would close the fuzzer's own files",
  ["opsh.core.process.leave"] = "ends the process",
  ["opsh.core.process.receive"] = "waits for the parent",
  ["opsh.core.process.restart"] = "runs another program",
}

local types = package.searchpath("api.surface", package.path):gsub("api/surface%.lua$", "../../lua/types/core")
local modules = { opsh = require "opsh" }
for entry in lfs.dir(types) do
  local name = entry:match "^(.*)%.lua$"
  modules["opsh.core." .. (name or "op")] = require("opsh.core." .. (name or "op"))
end

local function add_fields(functions, prefix, owner)
  for key, value in pairs(type(owner) == "table" and owner or {}) do
    if type(value) == "function" and not LEFT_OUT[prefix .. key] then
      functions[prefix .. key] = value
    end
  end
end

-- `samples` holds one object of each type, by the name that its methods get.
function surface.functions(samples)
  local opsh = modules.opsh
  local functions = { ["opsh.tensor"] = opsh.tensor }
  for name, module in pairs(modules) do
    add_fields(functions, name .. ".", module)
  end
  add_fields(functions, "opsh.tensor.", opsh.tensor)
  add_fields(functions, "opsh.native.", opsh.native)
  for name, op in pairs(opsh.ops) do
    functions["ops." .. name] = op
    functions["infer." .. name] = function(...)
      return op:infer(...)
    end
  end
  for name, sample in pairs(samples) do
    add_fields(functions, name .. ":", getmetatable(sample))
    add_fields(functions, name .. ":", getmetatable(sample).__index)
  end
  for name, format in pairs(opsh.formats) do
    add_fields(functions, ("formats.%s."):format(name), { decode = format.decode, round = format.round })
  end
  return functions
end

return surface
