local lfs = require "lfs"
local shell = require "shell"

-- One input of `api` calls every function, and a prototype may need the compiler.
local COUNTS = { prototype = 200, api = 12 }
local COMMAND = "ASAN_OPTIONS=allocator_may_return_null=1:$ASAN_OPTIONS opsh run %s %s . 1 %d"

describe("a short seeded run of the fuzzer", function()
  for name in lfs.dir "tools/fuzz/targets" do
    local target = name:match "(.*)%.lua$"
    if target then
      it("finds no fault in " .. target, function()
        local folder <close> = shell.folder()
        local count = COUNTS[target] or 1500
        local status, output =
          folder:sh(COMMAND:format(shell.quote(shell.root .. "/tools/fuzz/run.lua"), target, count))
        assert.equal(0, status, output)
        shell.holds(output, ("%s: %d inputs"):format(target, count))
      end)
    end
  end
end)
