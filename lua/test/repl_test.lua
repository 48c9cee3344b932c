local shell = require "shell"
local terminal = require "terminal"

local NATIVE_KERNELS = {
  ["faults.c"] = [[
#include <stdio.h>
#include <unistd.h>
void crash(void) { __builtin_trap(); }
void hang(void)
{
    FILE *file = fopen("pid.part", "w");
    fprintf(file, "%d", (int)getpid());
    fclose(file);
    rename("pid.part", "pid");
    for (;;) pause();
}
]],
  ["faults.lua"] = [[
for _, name in ipairs { "crash", "hang" } do
  kernel "inverse" { name = name, run = (function(f) return function() f() end end)(
    native.load("faults.c"):fn("void " .. name .. "(void)")) }
end]],
}

local function piped(text, arguments, files)
  local folder <close> = shell.folder(files)
  folder:write("input", text)
  return folder:sh(("opsh %s <input"):format(arguments or ""))
end

local function assert_prints(text, expected)
  assert.same({ 0, expected }, { piped(text) })
end

describe("the REPL with piped input", function()
  it("prints values and nothing else", function()
    assert_prints("1 + 1\nx = 5\n_ * x\n\n-- a remark\n'text', nil\nprint 'once'", "2\n10\ntext\tnil\nonce\n")
  end)

  it("reads statements and expressions that span lines", function()
    assert_prints("function f(x)\n  return x *\n 2\nend\nf(\n4) +\n1\n[[a\nb]]\n", "9\na\nb\n")
  end)

  it("keeps locals", function()
    assert_prints("local a, b = 1, 2 -- two\nlocal function f() return b end; local c = 4\na + f() + c\n", "7\n")
    assert_prints("for i = 1, 2 do local inner = i end\ninner\n", "nil\n")
  end)

  it("prints tables as they are written", function()
    assert_prints("{ 1, { 'a\\n' }, z = {}, ['a b'] = false }", '{ 1, { "a\\n" }, ["a b"] = false, z = {} }\n')
    assert_prints("t = {}\nt.me = t\nt", "{ me = <cycle> }\n")
    shell.holds(select(2, piped "arange(500, 'int32'):totable()"), "98, 99", "... 400 more")
    shell.holds(select(2, piped "{ m = eye(2) }"), "  m = tensor([[1., 0.],\n              [0., 1.]]")
  end)

  it("reports each error with its line, goes on, and fails at the end", function()
    local status, output = piped "x = 1\nops.inverse(zeros { 2, 3 })\n1 + * 2\nerror { }\nx + 41\nif x then\n"
    assert.equal(1, status)
    shell.holds(output, "stdin:2: InvalidArgument: inverse:", "stdin:3: unexpected symbol near '*'", "\n42\n", "'end'")
    assert.falsy(output:find("[opsh", 1, true))
  end)

  it("runs a case at once, and fails if it does", function()
    local case =
      'spec "inverse"\nforward "half" { inputs = { Input = eye(1) * 2 },\nexpect = { Output = { { %s } } } }\n'
    local status, output = piped(case:format(0.5) .. case:format(0.5) .. "print 'after'")
    assert.equal(0, status, output)
    shell.holds(output, "ok inverse/forward/half [tuned]", "1 passed, 0 failed\nafter")
    status, output = piped(case:format(3) .. case:format(0.5))
    assert.equal(1, status)
    shell.holds(output, "FAIL stdin:2: inverse/forward/half", "1 of 1 elements differ", "1 passed")
  end)

  it("recovers from a case that is incomplete or broken", function()
    local status, output = piped 'spec "inverse"\nforward "a"\nforward "b" { inputs = oops() }\ntest "c" (os.time)'
    assert.equal(1, status)
    shell.holds(output, 'forward "a" checks nothing', "oops", "ok inverse/test/c")
  end)

  it("outlives a kernel that crashes", function()
    local status, output =
      piped('x = 7\ndofile "faults.lua"\nops.inverse(eye(2), { kernel = "crash" })\nx * 6', "", NATIVE_KERNELS)
    assert.equal(1, status)
    shell.holds(output, "kernel 'crash' of inverse", "\n42\n")
  end)
end)

describe("-i", function()
  local DOUBLE = [[
operator "double" {
  inputs = { "X" }, outputs = { "Out" }, dtypes = { "float64" },
  infer = function(shapes) return shapes.X end,
  reference = function(t) return t.X * 2 end,
  generate = function(g) return { X = g:tensor({ g:size() }, { min = 1, max = 9 }) } end,
}
kernel "double" { name = "mine", run = function(t) return t.X * (t.X:numel() > 2 and 3 or 2) end }
spec "double"
forward "right" { inputs = { X = ones { 1 } } }
]]

  local function after(spec, text)
    return piped(text, "-i sub/s.lua", { ["sub/s.lua"] = DOUBLE .. spec, ["sub/size.lua"] = "return 3" })
  end

  it("gives the first failure's own tensors, drawn from its seed in its folder", function()
    local status, output = after(
      'forward "wrong" { inputs = function() return { X = randn { dofile "size.lua" } } end }',
      'allclose(outputs.Out, inputs.X * 3), allclose(expected.Out, ops.double(inputs.X))\n"seen " .. failure.id\n'
        .. 'require("opsh.core.tensor").element_text(outputs.Out, outputs.Out:abs():argmax()) .. " is the worst"'
    )
    assert.equal(1, status)
    shell.holds(output, "inputs.X", "true\ttrue", "seen double/forward/wrong")
    shell.holds(output:match "(.*)replay", output:match "(%S+) is the worst")
  end)

  it("gives what the spec expected", function()
    local _, output = after('forward "w" { inputs = { X = ones { 1 } }, expect = { Out = { 5 } } }', "expected.Out")
    shell.holds(output, "tensor([5.]")
    assert.is_nil(output:match "would pass with")
  end)

  it("gives a sweep's shrunk case", function()
    shell.holds(select(2, after('sweep "all" {}', "inputs.X:shape()\ndiff(outputs, expected)")), "{ 3 }", "Out: ")
  end)

  it("gives the accepted golden", function()
    local spec = DOUBLE .. 'golden "g" { inputs = { X = ones { 1 } } }'
    local folder <close> = shell.folder { ["a.lua"] = spec, ["b.lua"] = spec:gsub("%* 2", "* 7"):gsub("or 2", "or 7") }
    local status, output =
      folder:sh "opsh --update a.lua && echo 'outputs.Out:get(0), expected.Out:get(0)' | opsh -i b.lua"
    assert.equal(1, status)
    shell.holds(output, "7.0\t2.0")
  end)

  it("keeps the spec's operators and subject when nothing failed", function()
    local status, output = after("", 'failure\nforward "more" { inputs = { X = ones { 2 } } }')
    assert.equal(0, status, output)
    shell.holds(output, "\nnil\n", "ok double/forward/more [mine]")
  end)
end)

describe("completion", function()
  local complete = require("opsh.repl.complete").line

  it("knows globals, operators, methods, fields, slots and dtypes", function()
    rawset(_G, "sample", { list = { eye(2) }, trap = setmetatable({}, { __index = error }) })
    for line, rest in pairs {
      ["x = gradc"] = "heck",
      ["ops.edi"] = "t_distance",
      ["ops.inverse:inf"] = "er",
      ["print(sample.list[1]:resh"] = "ape",
      ['"a"..sample.li'] = "st",
      ["ops.edit_distance { Hyps = h, norm"] = "alized",
      ['zeros({ 2 }, "bf'] = "loat16",
      ['spec "not_'] = "equal",
      [""] = "  ",
    } do
      assert.equal(rest, (complete(line)), line)
    end
    assert.same({}, { complete "sample.trap.a.b" })
    shell.holds(select(2, complete "ops.less_"), "less_equal  less_than")
    rawset(_G, "sample", nil)
  end)
end)

describe("the REPL on a terminal", function()
  it("edits, completes, and remembers from one session to the next", function()
    local folder <close> = shell.folder()
    local screen <close> = terminal.open(folder, "opsh; opsh")
    screen:type "ops.less_\t"
    screen:expect("less_equal", "less_than", "opsh> ops.less_")
    screen:press "C-c"
    screen:type 'tok\t{ "é" }:ge\t\bet(0,\r'
    screen:type("0) + 1000\r", "...")
    screen:expect "1233"
    screen:type "if true then\r"
    screen:expect "..."
    screen:press "C-c"
    screen:type "\4"
    screen:expect("Ctrl-D leaves", "opsh>")
    screen:press("Up", "Enter")
    screen:expect "1233"
    screen:type "\4"
    screen:expect "ended with 0"
    assert.equal('tokens{ "é" }:get(0,\r0) + 1000\n', folder:read "opsh/history")
  end)

  it("stops Lua, a case and a C kernel at Ctrl-C, and keeps the variables", function()
    local folder <close> = shell.folder(NATIVE_KERNELS)
    local screen <close> = terminal.open(folder, "opsh --timeout 1000")
    screen:type 'x = 6 function spin() print "spinning" while true do end end dofile "faults.lua"\r'
    for _, line in ipairs { "spin()", "while true do pcall(spin) end", "coroutine.wrap(spin)()" } do
      screen:type(line .. "\r")
      screen:expect "\nspinning"
      screen:press "C-c"
      screen:expect "interrupted"
    end
    for _, line in ipairs {
      'ops.inverse(eye(2), { kernel = "hang" })',
      'spec "inverse" forward "f" { kernel = "hang", inputs = { Input = eye(2) } }',
    } do
      screen:type(line .. "\r")
      assert.equal(0, (folder:sh "timeout 60 sh -c 'until [ -e pid ]; do sleep 0.01; done'"))
      screen:press "C-c"
      screen:expect "interrupted"
      assert.equal(0, (folder:sh "[ ! -e /proc/$(cat pid) ] && rm pid"))
    end
    screen:type "x * 7\r"
    screen:expect "\n42"
  end)

  it("draws in colour", function()
    local folder <close> = shell.folder()
    local screen <close> = terminal.open(folder, "NO_COLOR= opsh -e 'heatmap(eye(2))'")
    screen:expect "ended with 0"
    shell.holds(screen:text "-e", "48;5;226m")
  end)
end)
