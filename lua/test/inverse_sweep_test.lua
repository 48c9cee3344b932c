local specs = require "specs"

describe("the tuned inverse", function()
  it("passes the whole sweep, which its spec shortens, at each instruction set", function()
    for _, isa in ipairs { "baseline", "avx2", "avx512" } do
      specs.expect(0, { "1 passed" }, specs.run('spec "inverse"\nsweep "all" {}', nil, "--isa", isa))
    end
  end)
end)
