local shell = require "shell"
local specs = require "specs"

local SCALE = [[
  local py = python.load "f.py"
  operator "scale" {
    inputs = { "X", { "Bias", optional = true } }, outputs = { "Out" }, dtypes = { "float32", "float64" },
    attrs = { by = { type = "float", default = 3 } },
    shapes = { X = { "M", "N" }, Bias = { "N" }, Out = { "M", "N" } },
    reference = function(t, attrs) return t.X * attrs.by + (t.Bias or 0) end,
  }
  spec "scale"
]]
local CASE = 'forward "a" { inputs = { X = randn({ 3, 4 }, "float32") } }\n'

local function run(python, spec, words)
  local folder <close> = shell.folder { ["f.py"] = python, ["a.lua"] = spec }
  return folder:sh("opsh a.lua " .. (words or ""))
end

local function run_kernel(body, fields, cases, words)
  local python = "import ctypes, os, sys, time\nimport numpy as np\nkept = {}\ndef scale(X, Bias, *, by):\n  " .. body
  local kernel = ('kernel "scale" { name = "py", run = py.scale, %s }\n'):format(fields or "")
  return run(python, SCALE .. kernel .. (cases or CASE), words)
end

local function script(python, text)
  local folder <close> = shell.folder { ["f.py"] = python, ["s.lua"] = 'local py = python.load "f.py"\n' .. text }
  return folder:sh("opsh run s.lua")
end

local RIGHT = "return X * X.dtype.type(by) + (0 if Bias is None else Bias)"
local STRIDED = 'buffers = { X = { strides = "any" } }'

describe("a Python kernel", function()
  it("passes a sweep if it is right, on strided views too", function()
    specs.expect(0, { "1 passed" }, run_kernel(RIGHT, STRIDED, 'sweep "s" { largest = 3, dtypes = { "float32" } }'))
  end)

  for fault, case in pairs {
    ["is wrong"] = { "return X * 2", "differ from" },
    ["changes an input"] = { "X *= by; return X", "changed its input X" },
    ["keeps state"] = { "kept[0] = kept.get(0, -1) + 1; return X * by + kept[0]", "keeps state" },
    ["gives another dtype"] = { "return X.astype('float64') * by", "float64" },
    ["gives another shape"] = { "return (X * by).ravel()", "[12]" },
    ["returns nothing"] = { "pass", "left Out unwritten" },
    ["returns text"] = { "return 'done'", "returned a str" },
    ["returns complex numbers"] = { "return X * 1j", "complex64, which is no dtype" },
    ["ignores strides"] = {
      "return np.lib.stride_tricks.as_strided(X, strides=(16, 4)) * by",
      "only when X has strides",
      STRIDED,
    },
  } do
    it("fails if it " .. fault, function()
      specs.expect(1, { case[2] }, run_kernel(case[1], case[3]))
    end)
  end

  for accident, case in pairs {
    ["an exception"] = { "1 / 0", "raised ZeroDivisionError", 'f.py", line 5, in scale' },
    ["sys.exit"] = { "sys.exit(0)", "raised SystemExit" },
    ["an exit"] = { "os._exit(3)", "ended the interpreter with exit(3)" },
    ["a crash"] = {
      "print('last words') or ctypes.string_at(8)",
      "crashed with SIGSEGV",
      "last words",
      "line 5 in scale",
    },
    ["a hang"] = { "time.sleep(1000)", "timed out" },
  } do
    it(("fails one case by %s, and the run goes on"):format(accident), function()
      local body = ("if len(X) == 3: %s\n  %s"):format(case[1], RIGHT)
      local cases = CASE .. 'forward "b" { inputs = { X = randn({ 2, 4 }, "float32") } }'
      local pieces = { "1 passed, 1 failed", table.unpack(case, 2) }
      specs.expect(1, pieces, run_kernel(body, nil, cases, accident == "a hang" and "--timeout 2"))
    end)
  end

  it("may fill an output that it names, and update an input", function()
    local spec = SCALE
      .. [[
      kernel "scale" { name = "fills", run = py.fills, buffers = { Out = { strides = "rows", accumulates = true } } }
      kernel "scale" { name = "updates", run = py.updates, buffers = { Out = { updates = "X" } } }
    ]]
    local python = "def fills(X, Out, by):\n  Out += X * by\ndef updates(X, by):\n  X *= by\n"
    specs.expect(0, { "1 passed" }, run(python, spec .. CASE))
  end)

  it("refuses input with an exception that is named after the kind of error", function()
    local python = "class Unimplemented(Exception): pass\ndef f(X):\n  raise Unimplemented('not today')\n"
    local text = [[
      kernel "reverse" { name = "py", run = py.f }
      local _, raised = pcall(ops.reverse, arange(2), { axis = 0, kernel = "py" })
      print(raised.kind, raised.message)
    ]]
    assert.same({ 0, "Unimplemented\tnot today\n" }, { script(python, text) })
  end)
end)

describe("a NumPy reference", function()
  local function check(factor)
    local spec = [[
      operator "wave" {
        inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, grad = { needs = { "X" } },
        shapes = { X = { "N" }, Out = { "N" } }, reference = python.load("f.py").wave,
      }
      kernel "wave" { name = "mine", run = function(t) return t.X:sin() * %s end }
      kernel "wave_grad" { name = "mine", run = function(t) return t.X:cos() * t.dOut end }
      spec "wave"
      gradient "g" { inputs = { X = randn({ 5 }, "float32") } }
    ]]
    return run(
      "import numpy as np\ndef wave(X):\n  assert X.dtype == 'float64'\n  return np.sin(X)",
      spec:format(factor)
    )
  end

  it("passes a sound kernel, and fails a slightly wrong one", function()
    specs.expect(0, { "1 passed" }, check(1))
    specs.expect(1, { "differ from the reference" }, check(1.0001))
  end)
end)

describe("python.load", function()
  it("passes values both ways as they are", function()
    local python = "def same(*values): return values\ndef show(a, *, b, c, d=4): print(repr((a, b, c, d)))\n"
    local text = [[
      for _, dtype in ipairs { "bool", "uint8", "int16", "uint64", "float16", "float32", "float64" } do
        for _, shape in ipairs { {}, { 0, 2 }, { 3, 1, 2 }, { 70000 } } do
          local x = (rand(shape) * (dtype == "bool" and 1 or 100)):round():to(dtype)
          local y, z = py.same(x, x)
          assert(y:dtype() == dtype and y:rank() == #shape and y:bytes() == x:bytes() and z:bytes() == x:bytes())
        end
      end
      print(py.same(0.1 + 0.2 == 0.3, math.mininteger, -math.huge, nil, 2.0))
      assert(py.same(0.1 + 0.2) == 0.1 + 0.2)
      py.show({ 1, 2 }, { b = 'q"\\\né', unused = 1 })
    ]]
    local printed = "false\t-9223372036854775808\t-inf\tnil\t2.0\n([1, 2], 'q\"\\\\\\né', None, 4)\n"
    assert.same({ 0, printed }, { script(python, text) })
  end)

  it("imports the file once for a whole run, and leaves no interpreter behind", function()
    local python = "import os\ndef note(name): print(os.getpid(), file=open(name, 'a'))\nnote('loads')\n"
      .. "def scale(X, by):\n  note('calls')\n  return X * by if X.size < 4 else X"
    local spec = SCALE .. 'kernel "scale" { name = "py", run = py.scale, shapes = { Bias = false } }\n'
    local folder <close> = shell.folder { ["f.py"] = python, ["a.lua"] = spec .. CASE .. 'sweep "s" { largest = 4 }' }
    specs.expect(1, { "found by a sweep", "2 failed" }, folder:sh("opsh a.lua --jobs 2"))
    assert.matches("^%d+\n$", folder:read "loads")
    assert.same({ 0, "" }, { folder:sh "for id in $(sort -u loads calls); do ! ls -d /proc/$id 2>/dev/null; done" })
  end)

  it("serves a file that starts a thread, which a fork would lack", function()
    local python = "import concurrent.futures as c\npool = c.ThreadPoolExecutor(1)\npool.submit(int).result()\n"
      .. "def f(x): return pool.submit(abs, x).result(60)"
    assert.same({ 0, "2\n" }, { script(python, "print(py.f(-2))") })
  end)

  it("says once what is missing", function()
    local function refused(piece, ...)
      local output = specs.expect(2, { piece }, ...)
      assert.equal(1, select(2, output:gsub(piece:gsub("%p", "%%%0"), "")), output)
    end
    local folder <close> = shell.folder { ["f.py"] = "", ["a.lua"] = SCALE .. CASE }
    refused("cannot run no-such-python: No such file", folder:sh "OPSH_PYTHON=no-such-python opsh a.lua")
    refused("false has ended", folder:sh "OPSH_PYTHON=false opsh a.lua")
    folder:write("hidden/numpy.py", "raise ImportError('not here')")
    refused("cannot import numpy", folder:sh("PYTHONPATH=hidden opsh a.lua"))
    refused("No module named 'absent'", run("import absent", SCALE .. CASE))
    refused("SyntaxError: ", run("def (", SCALE .. CASE))
    refused("g.py: no such file", run("", 'python.load "g.py"'))
    refused("did you mean 'scale'?", run("def scale(): pass", SCALE .. "print(py.scal)"))
    refused("attribute 'x'", run("def f(x): pass", SCALE .. 'kernel "scale" { name = "py", run = py.f }'))
  end)
end)
