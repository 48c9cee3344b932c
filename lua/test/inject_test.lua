local shell = require "shell"
local specs = require "specs"

local TOOLS = shell.root .. "/tools/inject"

describe("an injected fault", function()
  local folder

  setup(function()
    folder = shell.folder()
  end)

  teardown(function()
    local _ <close> = folder
  end)

  for _, sample in ipairs {
    { "start", 8 },
    { "sound", 4 },
    { "sound", 1000, "system" },
    { "wrong", 4 },
    { "source", 2, "memory" },
    { "search", 2, "memory" },
    { "stock", 3 },
    { "models", 3 },
    { "create", 3 },
    { "update", 3 },
    { "merge", 3 },
    { "merge", 1000, "kill" },
    { "prune", 2 },
    { "reports", 3 },
  } do
    it(("in %s gives the right result or names its cause (%s)"):format(sample[1], sample[3] or "a sample"), function()
      local status, output = folder:opsh("run", TOOLS .. "/run.lua", shell.opsh, folder.path, table.unpack(sample))
      assert.equal(0, status, output)
      assert.truthy(output:find " [1-9]%d* noticed", output)
    end)
  end

  it("at each allocation of a call raises an error, and leaves the next call sound", function()
    local status, output = folder:opsh("run", TOOLS .. "/run.lua", shell.opsh, folder.path, "calls")
    assert.equal(0, status, output)
    shell.holds(output, "calls ran out of memory")
  end)
end)

describe("a run in a folder that has been removed", function()
  it("says so", function()
    local folder <close> = shell.folder { ["a.lua"] = 'test "t" (function() end)' }
    local command = "mkdir gone && cd gone && rmdir ../gone && opsh " .. shell.quote(folder.path .. "/a.lua")
    specs.expect(2, { "cannot find the current folder: No such file" }, folder:sh(command))
  end)
end)

describe("a case that runs out of memory", function()
  -- No machine has the 2^51 bytes that `hoard` asks for.
  local function run(reference, cases)
    local folder <close> = shell.folder {
      ["a.lua"] = ([[
        local function hoard() return zeros { 1 << 48 } end
        operator "twice" {
          inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
          infer = function(shapes) return shapes.X end,
          reference = function(t) %s return t.X * 2 end,
          generate = function(g) return { X = g:tensor { g:size { max = 2 } } } end,
        }
        kernel "twice" { name = "mine", run = function(t) return t.X * 2 end }
        spec "twice"
        %s
      ]]):format(reference, cases),
    }
    return folder:sh "ASAN_OPTIONS=allocator_may_return_null=1 opsh a.lua"
  end

  it("fails, even where a check passes over errors", function()
    local cases = 'forward "f" { inputs = { X = ones({ 2 }, "float32") }, kernel = "mine" }'
    local passed_over = "pcall(hoard)"
    specs.expect(1, { "not enough memory to check", "0 passed, 1 failed" }, run(passed_over, cases))
    specs.expect(1, { "not enough memory to check" }, run(passed_over, 'sweep "s" { kernel = "mine" }'))
  end)

  it("may pass if it is a test of just that", function()
    local cases = [[
      test "t" (function() assert(not pcall(hoard)) end)
      forward "f" { inputs = { X = ones({ 2 }, "float32") }, kernel = "mine" }
    ]]
    specs.expect(0, { "2 passed" }, run("", cases))
  end)
end)
