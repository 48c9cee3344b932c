-- Status 0 means that everything declared was checked.

local shell = require "shell"
local specs = require "specs"
local expect, run = specs.expect, specs.run

local function declared(name, fields, op)
  local text = 'kernel "%s" { name = "%s", %s run = function(t) return ops.inverse(t.Input) end }\n'
  return text:format(op or "inverse", name, fields or "")
end
local function forward(name, fields, dtype)
  return ('forward "%s" { inputs = { Input = eye(2, "%s") }, %s }\n'):format(name, dtype or "float64", fields or "")
end
local INVERSE = 'spec "inverse"\n'
local NARROW = declared("k", 'dtypes = { "float32" },') .. INVERSE

describe("a kernel that never runs", function()
  it("makes the run inconclusive, in every report", function()
    local folder <close> = shell.folder { ["a.lua"] = NARROW .. forward "f" }
    expect(3, { "INCONCLUSIVE a.lua:1: inverse/kernel/k", "never ran" }, folder:opsh "a.lua")
    expect(3, { "1..2\nok 1", "not ok 2 - inverse/kernel/k" }, folder:opsh("a.lua", "--tap"))
    expect(
      3,
      { "::warning file=a.lua" },
      folder:sh "GITHUB_ACTIONS=true opsh a.lua --junit x --json j --html h --record"
    )
    shell.holds(folder:read "x", 'errors="1"', "never ran")
    shell.holds(folder:read "j", '"inconclusive":1', "never ran")
    shell.holds(folder:read "h", "never ran")
  end)

  for why, text in pairs {
    ["no case names it"] = declared "k" .. INVERSE .. forward("f", 'kernel = "tuned"'),
    ["its only case is skipped"] = NARROW .. forward "f" .. forward("g", 'skip = "later"', "float32"),
    ["it is a gradient, and the cases are forward"] = declared "k"
      .. declared("k", "", "inverse_grad")
      .. INVERSE
      .. forward "f",
    ["the operator refuses the input first"] = declared "k"
      .. INVERSE
      .. 'raises "r" { inputs = { Input = ones { 2, 3 } }, kind = "InvalidArgument" }',
    ["it runs only while the spec loads"] = declared "k" .. 'ops.inverse(eye(1), { kernel = "k" }) test "t" (os.time)',
    ["a test is given its name and ignores it"] = declared "k" .. INVERSE .. 'test "t" (function(_) end)',
  } do
    it("is found when " .. why, function()
      expect(3, { "never ran" }, run(text))
    end)
  end

  it("is found in a library, and in a file of a folder", function()
    local folder <close> = shell.folder { ["d/lib.lua"] = declared "k", ["d/s.lua"] = INVERSE .. forward "f" }
    expect(3, { "d/lib.lua:1", "name its file on the command line" }, folder:opsh "d")
    expect(0, {}, folder:opsh("d/lib.lua", "d/s.lua"))
    folder:write("own.lua", declared "k" .. INVERSE .. forward "f")
    expect(3, { "d/lib.lua:1" }, folder:opsh("d/lib.lua", "own.lua"))
    folder:write("d/s.lua", 'dofile "lib.lua"' .. INVERSE .. forward "f")
    expect(0, {}, folder:opsh "d")
  end)

  it("is not covered by another spec's kernel of its name", function()
    local files = { ["b.lua"] = declared "k" .. INVERSE .. forward "g" }
    expect(3, { "a.lua:1" }, run(NARROW .. forward "f", files, "b.lua"))
  end)

  it("is excused by `skip`, along with its gradient and its cases", function()
    local text = declared("k", 'skip = "no AVX-512",') .. declared("k", "", "inverse_grad") .. INVERSE
    local output = expect(0, { "no AVX-512" }, run(text .. forward "f" .. forward("g", 'kernel = "k"'), nil, "-v"))
    shell.holds(output, "1 passed, 0 failed, 1 skipped")
  end)

  it("is excused by the user's selection", function()
    local text = NARROW .. forward "f" .. forward("g", "", "float32")
    expect(0, {}, run(text, nil, "--filter", "/forward/f"))
    expect(0, {}, run(NARROW .. forward "f", nil, "--kernel", "tuned"))
    local rival = 'timing "t" { inputs = { Input = eye(2) }, kernel = "tuned", against = "k" }'
    expect(0, {}, run(declared "k" .. INVERSE .. forward("f", 'kernel = "tuned"') .. rival))
  end)

  it("is found by one shard if it runs in none, and by none if it runs in one", function()
    local function statuses(last)
      local folder <close> = shell.folder { ["a.lua"] = NARROW .. forward "f" .. forward "g" .. forward("h", "", last) }
      return (select(2, folder:sh "for i in 1 2 3 4; do opsh a.lua --shard $i/4 >/dev/null; printf $?; done"))
    end
    assert.equal("3000", statuses "float64")
    assert.equal("0000", statuses "float32")
  end)
end)

describe("a test", function()
  local KERNEL = declared "k" .. INVERSE

  it("must call the kernel that it names", function()
    local text = 'test "t" { kernel = "%s", function() ops.inverse(eye(1), %s) end }' .. forward "f"
    for _, name in ipairs { "k", "reference" } do
      expect(1, { "never called it" }, run(KERNEL .. text:format(name, "{}")))
      expect(0, {}, run(KERNEL .. text:format(name, ("{ kernel = %q }"):format(name))))
    end
    expect(0, {}, run(KERNEL .. text:format("tuned", "{}")))
  end)

  it("passes over a kernel that declines its call, unless it names it", function()
    local text = NARROW
      .. forward("f", "", "float32")
      .. 'test "t" { %s function(k) ops.inverse(eye(1), { kernel = k }) end }'
    expect(0, {}, run(text:format ""))
    expect(1, { "nothing was checked" }, run(text:format 'kernel = "k",'))
  end)

  it("cannot return a tensor, or assert one", function()
    expect(1, { "no verdict" }, run 'test "t" (function() return eye(2):eq(3) end)')
    expect(1, { "a.lua:1", "no verdict" }, run 'test "t" (function() assert(eye(2):eq(3)) end)')
    expect(0, {}, run 'test "t" (function() assert(eye(2):lt(3)) assert(eye(2)) end)')
  end)
end)

describe("a failed allclose or gradcheck", function()
  local HELPERS = [[
    function tail(a, b) return allclose(a, b) end
    function statement(a, b) allclose(a, b) end
    function relay(a, b) local ok, why = allclose(a, b) tostring(ok) return ok, why end
    function both(a, b) return allclose(a, b) and allclose(a, a) end
    function spread(...) return allclose(...) end]]
  local function test(body)
    local text = 'dofile "h.inc" local a, b = eye(2), eye(2) * 3\ntest "t" (function() %s end)'
    return run(text:format(body), { ["h.inc"] = HELPERS })
  end

  for _, body in ipairs {
    "allclose(a, b)",
    "local same = allclose; same(a, b) local after = 1",
    "tail(a, b)",
    "statement(a, b)",
    "relay(a, b)",
    "both(a, b)",
    "spread(a, b)",
    "pcall(allclose, a, b)",
    "pcall(statement, a, b)",
    "coroutine.wrap(statement)(a, b)",
    'gradcheck("squared_l2_distance", { X = a, Y = a })',
  } do
    it("is not lost in " .. body, function()
      expect(1, { "its result is dropped" }, test(body))
    end)
  end

  it("is not lost while a spec loads, nor in a script", function()
    expect(2, { "a.lua:1: allclose failed" }, run 'pcall(function() allclose(1, 2) end) test "t" (os.time)')
    local folder <close> = shell.folder()
    expect(1, { "its result is dropped" }, folder:opsh("-e", "allclose(1, 2)"))
  end)

  it("is not blamed on the code that catches a later error", function()
    local body = [[
      local function compare(letter) assert(letter == "a") return allclose(a, b) end
      local function walk() return #("ab"):gsub(".", compare) end
      local f, g, h = print, print, print
      assert(not pcall(walk))]]
    expect(0, {}, test(body))
  end)

  it("may be used in any way", function()
    local uses = [[
      assert(not allclose(a, b)) assert(not tail(a, b)) assert(not relay(a, b)) assert(not spread(a, b))
      local ok, why = allclose(a, b) assert(ok == false and why:find "differ")
      if allclose(a, b) then error "close" end
      assert(allclose(a, b) or allclose(a, a))
      assert(select(2, allclose(a, b)):find "differ") assert(#{ allclose(a, b) } == 2)
      local function differs(x, y) local same = allclose(x, y) assert(not same) end differs(a, b)
      allclose(a, a)]]
    expect(0, {}, test(uses))
  end)
end)

describe("a field that would be ignored", function()
  for text, field in pairs {
    ['test "c" { print, attrs = {} }'] = "attrs",
    ['test "c" { print, tolerance = { rtol = 1 } }'] = "tolerance",
    ['raises "c" { inputs = {}, kind = "NotFound", tolerance = { rtol = 1 } }'] = "tolerance",
    ['raises "c" { shapes = {}, kind = "NotFound", kernel = "tuned" }'] = "kernel",
    ['infers "c" { shapes = {}, expect = { Output = {} }, kernel = "tuned" }'] = "kernel",
    ['infers "c" { shapes = {}, expect = { Output = {} }, tolerance = { rtol = 1 } }'] = "tolerance",
    ['forward "c" { inputs = {}, kernel = { only = "tuned" } }'] = "kernel",
    ['forward "c" { inputs = {}, kernel = { "tuned", "tuned" } }'] = "kernel",
    ['test "c" (print, { kernel = "tuned" })'] = "one table",
    ['gradient "c" { inputs = {}, wrt = { "Input", also = "X" } }'] = "wrt",
  } do
    it("is refused: " .. text, function()
      expect(2, { "a.lua:2:", field }, run(INVERSE .. text))
    end)
  end
end)
