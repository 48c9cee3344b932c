local shell = require "shell"
local specs = require "specs"
local expect, run = specs.expect, specs.run

local INVERSE = 'spec "inverse"\n'
local PASSING = INVERSE .. 'forward "f" { inputs = { Input = eye(2) } }\n'

describe("each kind of case fails when it should", function()
  local failing = {
    {
      'forward "c" { inputs = { Input = eye(2) }, expect = { Output = { { 1, 0 }, { 1e-9, 1 } } } }',
      "[1, 0]",
      "ULPs",
    },
    { 'forward "c" { inputs = { Input = eye(2) }, expect = { Output = eye(2, "float32") } }', "dtype float64" },
    { 'forward "c" { inputs = { Input = eye(2) }, expect = { Output = { 1, 0, 0, 1 } } }', "shape [2, 2]" },
    { 'forward "c" { inputs = { Input = eye(2):with_lengths { { 2 } } }, expect = { Output = eye(2) } }', "LoD" },
    { 'forward "c" { inputs = { Input = zeros { 2, 2 } } }', "unexpected error", "singular" },
    { 'forward "c" { inputs = function() error "no inputs" end }', "a.lua:2: no inputs" },
    { 'forward "c" { inputs = function() return { input = eye(2) } end }', "did you mean 'Input'" },
    { 'gradient "c" { inputs = { Input = eye(2, "int32") } }', "Unimplemented" },
    { 'raises "c" { inputs = { Input = eye(2) }, kind = "InvalidArgument" }', "no error was raised" },
    { 'raises "c" { inputs = { Input = zeros { 2, 3 } }, kind = "OutOfRange" }', "but got", "InvalidArgument" },
    { 'raises "c" { inputs = { Input = zeros { 2, 3 } }, message = "shape [2, %d]" }', "holding" },
    { 'raises "c" { inputs = { Input = zeros { 2, 3 } }, pattern = "^shape" }', "matching" },
    { 'raises "c" { inputs = function() error "shape" end, message = "shape" }', "a.lua:2" },
    { 'raises "c" { shapes = { Input = { -1, 3 } }, kind = "InvalidArgument" }', "no error was raised" },
    { 'infers "c" { shapes = { Input = { -1, 4, 4 } }, expect = { Output = { 1, 4, 4 } } }', "[-1, 4, 4]" },
    { 'golden "c" { inputs = { Input = eye(2) } }', "no golden", "--update" },
    { 'test "c" (function() assert(1 == 2, "arithmetic") end)', "a.lua:2: arithmetic" },
    { 'test "c" (function() return allclose(eye(2), -eye(2)) end)', "returned false", "2 of 4" },
    { 'test "c" (function() error() end)', "a.lua:2" },
    { 'test "c" (function() os.exit(true) end)', "exit(0)" },
    { 'test "c" (function(kernel) assert(kernel ~= "tuned") end)', "[tuned]" },
    { 'test "c" (function() forward "late" {} end)', "top level" },
  }
  for _, case in ipairs(failing) do
    it(case[1], function()
      local output =
        expect(1, { "FAIL a.lua:2: inverse/", "replay: opsh a.lua", table.unpack(case, 2) }, run(INVERSE .. case[1]))
      assert.truthy(output:find "0 passed, 1 failed\n$")
    end)
  end

  it("compares moved data bit for bit", function()
    local case = 'forward "c" { inputs = { X = tensor { 0, 0/0 } }, attrs = { axis = 0 }, expect = { Out = %s } }'
    expect(0, {}, run('spec "reverse"' .. case:format "{ -(0/0), 0 }"))
    expect(1, { "-0.0" }, run('spec "reverse"' .. case:format "{ 0/0, -0.0 }"))
  end)

  it("compares outputs that `expect` leaves out with the reference's", function()
    expect(
      1,
      { "sub_result" },
      run [[
      kernel "squared_l2_distance" { name = "k", run = function(t) return zeros { 1, 1 }, ones { 1, 2 } end }
      spec "squared_l2_distance"
      forward "c" { inputs = { X = ones { 1, 2 }, Y = ones { 1, 2 } }, expect = { Out = { { 0 } } } }]]
    )
  end)

  it("holds a large or badly scaled inverse to each element", function()
    local spec = [[
      kernel "inverse" { name = "k", run = function(t) return ops.inverse(t.Input) * %s end }
      spec "inverse"
      forward "large" { inputs = { Input = randn({ 300, 300 }, "float32") } }
      forward "scaled" { inputs = { Input = tensor { { 1, 0 }, { 0, 1e-20 } } } }]]
    expect(0, { "2 passed" }, run(spec:format "1"))
    expect(1, { "2 failed" }, run(spec:format "0.5"))
  end)

  it("is inconclusive where zeros would pass", function()
    local same = 'spec "squared_l2_distance" gradient "c" { inputs = { X = ones { 2, 2 }, Y = ones { 2, 2 } } }'
    expect(3, { "INCONCLUSIVE", "dX or dY from zero", "1 inconclusive\n0 passed, 0 failed\n" }, run(same))
    expect(
      3,
      { "zeros would pass" },
      run(INVERSE .. 'forward "c" { inputs = { Input = tensor { { 1, 1 }, { 1, 1 + 2e-15 } } } }')
    )
  end)
end)

describe("a spec that does not load", function()
  local broken = {
    { 'forward "c" { input = {} }', "unknown field 'input'; did you mean 'inputs'" },
    { 'forward "c" { inputs = { Inptu = eye(2) } }', "did you mean 'Input'" },
    { 'forward "c" { inputs = { Input = eye(2) }, expect = { Out = 1 } }', "did you mean 'Output'" },
    { 'forward "c" { inputs = { Input = eye(2) }, kernel = "tund" }', "did you mean 'tuned'" },
    { 'forward "c" { inputs = { Input = eye(2) }, kernel = "reference" }', "checks nothing" },
    { 'forward "c" { inputs = { Input = eye(2) }, tolerance = { rtol = -1 } }', "not negative" },
    { 'forward "c" { inputs = { Input = eye(2) }, skip = true }', "`skip` must be a string" },
    { 'forward "c" { inputs = { Input = tensor { { 1 }, { 2, 3 } } } }', "tensor" },
    { 'forward "c" {}', "needs `inputs`" },
    { 'forward "c"', "checks nothing" },
    { "forward { }", "needs a name" },
    { 'forwrad "c" {}', "did you mean 'forward'" },
    { 'spec "reverse" forward "c" { inputs = {}, attrs = { axes = 0 } }', "did you mean 'axis'" },
    { 'spec "reverse" raises "c" { inputs = {}, attrs = { axes = 0 }, kind = "InvalidArgument" }', "'axis'" },
    { 'spec "invers" forward "c" {}', "did you mean 'inverse'" },
    { 'spec "equal" gradient "c" { inputs = {} }', "has no gradient" },
    { 'gradient "c" { inputs = {}, wrt = {} }', "checks nothing" },
    { 'gradient "c" { inputs = {}, wrt = { "X" } }', "did you mean 'Input'" },
    { 'raises "c" { inputs = {} }', "checks nothing" },
    { 'raises "c" { inputs = {}, kind = "Invalid" }', "error kind" },
    { 'infers "c" { shapes = {}, expect = {} }', "checks nothing" },
    { 'test "c" (print) test "c" (print)', "repeated", "first declared at a.lua:2" },
    { 'kernel "inverse" { name = "tuned", run = print }', "already has a kernel" },
    { 'kernel "inverse" { name = "k", run = print, dtypes = { "flaot32" } }', "did you mean 'float32'" },
    { "if then", "near 'then'" },
  }
  for _, case in ipairs(broken) do
    it(case[1], function()
      local output = expect(2, { "opsh: a.lua:2:", table.unpack(case, 2) }, run(INVERSE .. case[1]))
      assert.falsy(output:find "passed")
    end)
  end

  it("cannot end the run green", function()
    expect(2, { "did not load", "exit" }, run(PASSING .. "os.exit(0)"))
  end)
end)

describe("the command line", function()
  it("exits with 2 for wrong usage or when no case ran", function()
    expect(2, { "no case ran" }, run "")
    expect(2, { "no case ran", "nothing" }, run(PASSING, nil, "--filter", "nothing"))
    expect(2, { "no case ran", "1 skipped" }, run(INVERSE .. 'test "t" { print, skip = "later" }'))
    expect(2, { "did you mean 'tuned'" }, run(PASSING, nil, "--kernel", "tund"))
    expect(2, { "b.lua", "No such file" }, run(PASSING, nil, "b.lua"))
    for _, words in ipairs {
      { "--seed", "x" },
      { "--jobs", "0" },
      { "--shard", "3/2" },
      { "--isa", "sse" },
      { "--timeout", "0" },
      { "--nope" },
    } do
      expect(2, { words[1] }, run(PASSING, nil, table.unpack(words)))
    end
    local folder <close> = shell.folder()
    expect(2, { "needs a spec" }, folder:opsh("--junit", "r.xml"))
    folder:write("a.lua", PASSING)
    expect(2, {}, folder:sh "opsh a.lua >/dev/full")
  end)

  it("lists, filters by plain text, and shards", function()
    local spec = 'spec "inverse" for i = 1, 5 do test("t[" .. i .. "]")(os.time) end'
    assert.equal("inverse/test/t[2]\n", expect(0, {}, run(spec, nil, "--list", "--filter", "t[2")))
    assert.equal("inverse/test/t[2]\ninverse/test/t[5]\n", expect(0, {}, run(spec, nil, "--list", "--shard", "2/3")))
  end)

  it("runs scripts and chunks", function()
    local folder <close> = shell.folder { ["s.lua"] = "print(arg[0], arg[1], select('#', ...), zeros(2):numel())" }
    assert.equal("s.lua\t--seed\t2\t2\n", expect(0, {}, folder:opsh("--threads", "1", "run", "s.lua", "--seed", "x")))
    expect(0, { "baseline" }, folder:opsh("--isa", "baseline", "-e", 'print(require("opsh.core.system").isa())'))
    expect(1, { "(command line):1: InvalidArgument: inverse:" }, folder:opsh("-e", "ops.inverse(ones(3))"))
    expect(2, { "missing.lua" }, folder:opsh("run", "missing.lua"))
  end)

  it("prints a command that replays just the failing case", function()
    local folder <close> = shell.folder {
      ["it's ä/a b.lua"] = [[test "x$y" (function() error(rand(1):get(0)) end) test "x$y 2" (error)]],
    }
    local first = expect(1, {}, folder:opsh("it's ä", "--seed", "7"))
    local again = expect(1, { "0 passed, 1 failed" }, folder:sh(first:match "replay: ([^\n]*)"))
    assert.equal(first:match "^.-\n\n", again:match "^.-\n\n")
  end)

  it("reads specs with a byte-order mark and CRLF, and shows control bytes as text", function()
    expect(0, { "1 passed" }, run("\u{feff}" .. PASSING:gsub("\n", "\r\n")))
    expect(1, { "\\x1b[2J" }, run 'test "\\27[2J" (error)')
  end)
end)

describe("random inputs", function()
  local function drawn(before, ...)
    local spec = INVERSE
      .. "local first = rand(1):get(0)\n"
      .. before
      .. [[
      local top = rand(1):get(0)
      local function show(name, x) print(name, x:get(0, 0)) return x end
      forward "eager" { inputs = { Input = show("eager", randn { 2, 2 }) } }
      forward "lazy" { inputs = function() return { Input = show("lazy", randn { 2, 2 }) } end }
      golden "fixed" { inputs = { Input = show("fixed", randn { 2, 2 }) }, skip = "only drawn" }
      print("top", top, first ~= top)]]
    local output, values = expect(0, { "true" }, run(spec, nil, ...)), {}
    for name, value in output:gmatch "(%a+)\t(%S+)" do
      values[name] = value
    end
    return values
  end

  it("depend on the case's id and the seed alone", function()
    local plain, reseeded = drawn "", drawn("", "--seed", "1")
    assert.same(plain, drawn('forward "other" { inputs = { Input = randn { 3, 3 } } }', "--jobs", "1"))
    assert.equal(plain.lazy, drawn("", "--filter", "lazy").lazy)
    assert.not_equal(plain.eager, reseeded.eager)
    assert.not_equal(plain.lazy, reseeded.lazy)
    assert.same({ plain.fixed, plain.top }, { reseeded.fixed, reseeded.top })
  end)
end)

describe("several specs", function()
  local WRONG = 'kernel "inverse" { name = "mine", run = function(t) return t.Input * 2 end }\n'

  it("keep their kernels, globals, modules and paths to themselves", function()
    local body = 'local m = require "m"; g = m; test(m)(function() assert(g == m and io.open(m)) end)'
    local folder <close> = shell.folder {
      ["s/one/a.lua"] = WRONG .. body .. ' test "t" (function() ops.inverse(eye(1), { kernel = "mine" }) end)',
      ["s/one/m.lua"] = 'return "a.lua"',
      ["s/two/b.lua"] = PASSING .. body,
      ["s/two/m.lua"] = 'return "b.lua"',
    }
    expect(0, { "4 passed" }, folder:opsh("s", "s/two/b.lua"))
  end)

  it("see the kernels of a library that is named before them", function()
    local folder <close> = shell.folder { ["lib.lua"] = WRONG, ["a.lua"] = PASSING }
    expect(1, { "[mine]", "replay: opsh lib.lua a.lua" }, folder:opsh("lib.lua", "a.lua"))
  end)

  it("fail a case that no kernel takes", function()
    local narrow = 'kernel "inverse" { name = "k", dtypes = { "float32" }, run = error }\n'
    expect(3, { "kernel 'k' of inverse never ran", "1 passed" }, run(narrow .. PASSING))
    expect(3, { "never ran" }, run(narrow .. PASSING, nil, "--kernel", "k"))
    expect(1, { "nothing was checked", "float64" }, run(narrow .. PASSING:gsub("inputs", 'kernel = "k", inputs')))
  end)
end)
