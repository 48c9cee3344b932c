local shell = require "shell"
local terminal = require "terminal"

describe("opsh new", function()
  for _, name in ipairs(require("opsh.fields").sorted_keys(ops)) do
    if not name:find "_grad$" then
      it("writes a kernel of " .. name .. " that passes", function()
        local folder <close> = shell.folder()
        folder:opsh("new", name)
        local spec = folder:read(name .. ".lua"):gsub('sweep "my kernel" {', "%0 largest = 20,")
        local status, output = require("specs").run(spec, { [name .. ".c"] = folder:read(name .. ".c") })
        assert.equal(0, status, output)
      end)
    end
  end

  for _, name in ipairs { "inverse", "reverse", "squared_l2_distance" } do
    it(("writes a kernel of %s that passes the shipped tests as a library"):format(name), function()
      local folder <close> = shell.folder()
      local shipped, database = ("%s/spec/%s.lua"):format(shell.root, name), shell.root .. "/golden/golden.db"
      folder:opsh("new", name)
      assert.equal(0, (folder:opsh(name .. ".lua", shipped, "--list")))
      folder:write("library.lua", folder:read(name .. ".lua"):match '^(.-)\nspec "')
      local status, output = folder:opsh("library.lua", shipped, "--db", database, "--filter", "/test/")
      assert.equal(0, status, output)
    end)
  end

  it("writes a new operator that passes, and fails once its kernel is broken", function()
    local folder <close> = shell.folder()
    local status, output = folder:sh "opsh new 'my kernels/norm' && opsh 'my kernels'"
    assert.equal(0, status, output)
    folder:write("my kernels/norm.c", (folder:read("my kernels/norm.c"):gsub("%- along", "+ along")))
    assert.equal(1, (folder:opsh("my kernels", "--filter", "gradient")))
  end)

  it("writes the forward kernel too for a gradient", function()
    local folder <close> = shell.folder()
    assert.equal(0, (folder:sh "opsh new inverse_grad && opsh inverse_grad.lua --filter inverse/forward"))
  end)

  it("overwrites nothing, and writes nothing for a bad name", function()
    local folder <close> = shell.folder { ["a.lua"] = "mine" }
    folder:sh "ln -s elsewhere b.c"
    for _, words in ipairs { { "a" }, { "b" }, { "a.lua/c" }, { "9lives" }, { 'x"y' }, { "" }, {}, { "c", "d" } } do
      assert.equal(2, (folder:opsh("new", table.unpack(words))), words[1])
    end
    assert.equal("a.lua\nb.c\n", (select(2, folder:sh "ls")))
    assert.equal("mine", folder:read "a.lua")
  end)
end)

describe("--watch", function()
  local SPEC = [[
local answer = native.load("k.c", { cflags = "-I include" }):fn "int answer(void)"
local expected = require "helper" + dofile "other.lua"
test "answer" (function() error(("%d against %d."):format(answer(), expected)) end)]]

  local function save(folder, screen, name, text, ...)
    screen:expect "Watching for changes"
    folder:write("saved", text)
    assert(os.rename(folder.path .. "/saved", folder.path .. "/" .. name))
    screen:expect(name .. " changed", ...)
  end

  it("follows specs, sources, headers and helpers through every kind of error", function()
    local folder <close> = shell.folder {
      ["s/spec.lua"] = SPEC,
      ["s/k.c"] = '#include "k.h"\nint answer(void) { return ANSWER; }',
      ["s/include/k.h"] = "#error unfinished",
      ["s/other.lua"] = "return 0",
    }
    local screen <close> = terminal.open(folder, "opsh --watch s/spec.lua")
    screen:expect "does not compile"
    save(folder, screen, "s/include/k.h", "#define ANSWER 1", "module 'helper' not found")
    save(folder, screen, "s/helper.lua", "return 5", "1 against 5.")
    save(folder, screen, "s/other.lua", "return 1", "1 against 6.")
    save(folder, screen, "s/k.c", "int answer(void) { return 2; }", "2 against 6.")
    save(folder, screen, "s/spec.lua", "test 'broken", "unfinished string")
    save(folder, screen, "s/spec.lua", "test 'mended' (os.time)", "1 passed, 0 failed")
    screen:expect "Watching for changes"
    screen:press "C-c"
    screen:expect "ended with 130"
  end)

  it("notices a new spec in a folder, but not what a run writes itself", function()
    local folder <close> = shell.folder {
      ["s/a.lua"] = 'test "a" (function() tensor.save("t.npy", eye(2)) tensor.load "t.npy" os.remove "t.npy" end)',
    }
    local screen <close> = terminal.open(folder, "opsh --watch s")
    save(folder, screen, "s/b.lua", "test 'b' (os.time)", "2 passed")
    assert.falsy(screen:text():find "t.npy changed")
  end)

  it("refuses what it cannot watch", function()
    local folder <close> = shell.folder { ["a.lua"] = "" }
    for _, words in ipairs { {}, { "missing.lua" }, { "-i", "a.lua" }, { "history" }, { "run" } } do
      assert.equal(2, (folder:opsh("--watch", table.unpack(words))), words[1])
    end
  end)
end)
