local shell = require "shell"

-- Which folder uses which, from lines of grep in which `pattern` captures the two.
local function uses_found(command, pattern)
  local uses, lines = {}, assert(io.popen(("cd %s && %s"):format(shell.quote(shell.root), command)))
  for user, used in lines:read("a"):gmatch(pattern) do
    uses[user] = uses[user] or {}
    uses[user][used] = user ~= used or nil
  end
  assert(lines:close())
  return uses
end

local function assert_acyclic(uses)
  local states = {}
  local function visit(folder, path)
    assert(states[folder] ~= "open", "a cycle: " .. path)
    if not states[folder] then
      states[folder] = "open"
      for used in pairs(uses[folder] or {}) do
        visit(used, path .. " -> " .. used)
      end
      states[folder] = "done"
    end
  end
  for folder in pairs(uses) do
    visit(folder, folder)
  end
end

-- They would be found on a developer's machine, but are no part of the program.
it("opsh requires no Lua library that is not embedded", function()
  local uses = uses_found([[grep -rEo 'require[ (]+"[a-z_]+' lua/opsh src/ops]], '(%w+)/[^"]*"([%w_]+)')
  for _, used in pairs(uses) do
    used.opsh, used.argparse, used.dkjson = nil, nil, nil
    assert.same({}, used)
  end
end)

describe("dependencies point one way", function()
  it("in C", function()
    local uses = uses_found([[grep -r --exclude='*_test.c' '^#include "' src]], 'src/(%w+)/[^:]*:#include "(%w+)/')
    assert.is_true(uses.bind.tensor)
    assert_acyclic(uses)
  end)

  it("in Lua", function()
    local uses = uses_found([[grep -rEo 'require[ (]+"opsh\.\w+' lua/opsh]], 'lua/opsh/(%w+)[^"]*"opsh%.(%w+)')
    assert.is_true(uses.cli.run)
    assert_acyclic(uses)
  end)
end)
