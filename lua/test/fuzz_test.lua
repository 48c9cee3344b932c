local lfs = require "lfs"
local shell = require "shell"

describe("a short seeded run of the fuzzer", function()
  for name in lfs.dir "tools/fuzz/targets" do
    local target = name:match "(.*)%.lua$"
    if target then
      it("finds no fault in " .. target, function()
        local folder <close> = shell.folder()
        local status, output = folder:opsh("run", shell.root .. "/tools/fuzz/run.lua", target, ".", "1", "1500")
        assert.equal(0, status, output)
        shell.holds(output, target .. ": 1500 inputs")
      end)
    end
  end
end)
