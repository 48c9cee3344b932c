local shell = require "shell"

describe("the benchmark", function()
  local function bench(...)
    local folder <close> = shell.folder()
    return folder:opsh("run", shell.root .. "/tools/bench/main.lua", "--alone", ...)
  end

  it("loads every case file and times the cases that pass its filters", function()
    local status, output = bench("edit_distance", "1 of 7,", "--isa", "baseline")
    assert.equal(0, status)
    shell.holds(output, "opsh at baseline", "1 of 7, vocabulary 26")
    assert.is_nil(output:find("start-up", 1, true))
  end)

  it("refuses a filter that leaves nothing", function()
    local status, output = bench "no such case"
    assert.equal(2, status)
    shell.holds(output, "no case matches")
  end)
end)
