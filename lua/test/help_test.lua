local entries = require("opsh.schema").functions
local shell = require "shell"

describe("help", function()
  it("has an entry for every public name and tensor method, and for nothing else", function()
    local documented, existing = { ops = true, formats = true }, {}
    for _, entry in ipairs(entries) do
      if entry.receiver ~= "g" then
        documented[(entry.receiver and ":" or "") .. entry.name:match "^[^.]*"] = true
      end
    end
    for prefix, names in pairs { [""] = require "opsh", [":"] = debug.getmetatable(eye(1)).__index } do
      for name in pairs(names) do
        existing[prefix .. name] = true
      end
    end
    assert.same(existing, documented)
  end)

  it("has examples that run, as has every operator", function()
    local folder <close> = shell.folder { ["base.lua"] = 'test "nothing" (os.time)' }
    local examples, built_in = {}, {}
    for name, op in pairs(ops) do
      built_in[name] = op.folder and op
    end
    for _, list in ipairs { entries, built_in } do
      for _, owner in pairs(list) do
        assert(owner.example ~= "" or owner.receiver == "g", owner.name)
        examples[#examples + 1] = ("do\n%s\nend\n"):format(assert(owner.example, owner.name))
      end
    end
    folder:write("examples", table.concat(examples))
    local status, output = folder:sh "opsh --update -i base.lua <examples"
    assert.equal(0, status, output)
  end)

  it("is not loaded to declare and check things", function()
    local folder <close> = shell.folder()
    local code = 'kernel "inverse" { name = "a", run = print } print(package.loaded["opsh.schema"])'
    assert.same({ 0, "nil\n" }, { folder:opsh("-e", code) })
  end)

  it("finds a subject by value or by name", function()
    local folder <close> = shell.folder()
    for code, pieces in pairs {
      ["help()"] = { "edit_distance", "heatmap", "with_lengths", "native.load" },
      ["help(ops.reverse)"] = { "ops.reverse(X", "ints, required", "every dtype", "tuned", "OutOfRange", "Example" },
      ["help 'ops.inverse'"] = { "Gradient: ops.inverse_grad" },
      ["help(randint) help(tensor) help(tensor.save)"] = { "(low, high, shape, dtype?)", "(values", "(path, value)" },
      ["help(eye(1).slice) help 't:sum' help(eye(1))"] = { "t:slice(axis", "t:sum(axes?", "cumsum" },
      ["help(formats)"] = { "q4_0", "decode(bytes)" },
      ["help(raises)"] = { 'raises "name" { ... }', "kind ", "the kind of error" },
      ["help(kernel)"] = { "run(t, attrs, n)", "required", "normwise", '(help "buffers")' },
      ["help 'buffers' help 'grad'"] = { "a field of Kernel", "overread", '"all"' },
      ["help 'g:size' help 'tolerance'"] = { "g:size(range?)", "multiple", "nmse" },
      ["help(function(a, ...) end)"] = { "function(a, ...), defined at (command line):1" },
      ["help 'revers'"] = { "did you mean 'reverse'?" },
      ["help(ops.revers)"] = { "help got nil" },
    } do
      shell.holds(select(2, folder:opsh("-e", code)), table.unpack(pieces))
    end
  end)

  it("says what a sweep draws", function()
    local folder <close> = shell.folder()
    local _, output = folder:opsh("help", "resize")
    shell.holds(output, '"bilinear", "nearest"', "least sizes [0, 1, 1, 1]; may be empty")
    shell.holds(select(2, folder:opsh("help", "adamw")), "may be empty; at least 0\n", "may be empty; may hold NaN\n")
    _, output = folder:opsh("help", "conv2d")
    shell.holds(output, "least sizes [1]; never empty; may be absent", "{1,1}, {1,2}, {2,2}, {3,1}\n")
  end)

  it("tries a generator without a kernel, and leaves the random numbers alone", function()
    local folder <close> = shell.folder()
    local code = [[
operator "own" {
  inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, shapes = { X = { "N" }, Out = { "N" } },
  reference = function(t) return t.X end,
  generate = function(g) return { X = %s } end,
}
seed(1) local first = randn { 2 } seed(1) help "own" assert(allclose(randn { 2 }, first))]]
    for drawn, piece in pairs {
      ["g:tensor({ 4 }, { min = 7, max = 7 })"] = "X = { 7.0, 7.0, 7.0, 7.0 }",
      ["g:tensor { 2, 2 }"] = "nothing  X must have shape [N], got [2, 2]",
      ["g:tensor { g:int(2, 1) }"] = "the generator of own failed",
    } do
      local status, output = folder:opsh("-e", code:format(drawn))
      assert.equal(0, status, output)
      shell.holds(output, piece)
    end
  end)

  it("describes the user's operators and kernels", function()
    local folder <close> = shell.folder()
    local _, output = folder:sh "opsh new norm && echo 'help(ops.norm) help \"mine\"' | opsh -i norm.lua --filter hand"
    shell.holds(output, "Out = ops.norm(X, { epsilon = ... })", "float, default 1e-06", "has a gradient; declared at")
    shell.holds(output, "Operators with a kernel named 'mine'", "norm_grad")
  end)
end)
