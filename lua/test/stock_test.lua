local Space = require "opsh.search.space"
local backwards = require "opsh.check.backward"
local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local kernels = require "opsh.op.kernel"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
local shell = require "shell"
local steer = require "opsh.search.steer"
local stock = require "opsh.stock"
local traced = require "opsh.oracle.traced"

local NAMES = fields.sorted_keys(stock.family_of)
local DTYPES = { "float32", "float16", "float64", "bfloat16", "float8_e4m3fn" }
local INTEGERS = { "uint8", "int8", "int16", "int32", "int64" }
local REFERENCE = registry.REFERENCE

local function space_of(op, dtype)
  return Space.new(op, dtype, { require("opsh.op.domain").of(op, REFERENCE) })
end

local function assert_traced(oracle, call, label)
  assert(oracle and not oracle.raised, ("%s: %s"):format(label, oracle and oracle.raised or "it is not traced"))
  assert(oracle.provider == traced, label .. ": it is not traced")
  local verdict = compare.outputs(call, kernels.run(REFERENCE, call, call.inputs), oracle.expectations)
  assert(verdict.status == "passed", ("%s: %s"):format(label, table.concat(verdict.lines or {}, "\n")))
end

local function check_case(op, style)
  local dtype = DTYPES[style % #DTYPES + 1]
  local space = space_of(op, fields.index_of(op.dtypes, dtype) and dtype or op.dtypes[1])
  local sketch = steer.grant(space, { seed = op.name .. style, style = style, most = 1e5 })
  assert(steer.fits(sketch), ("%s drew a case that it refuses: %s"):format(op.name, sketch.refusal))
  local inputs, attrs = space:realize(sketch.recipe)
  local call, label = op:plan(inputs, attrs), ("%s in style %d"):format(op.name, style)
  local oracle = oracles.consult(call, REFERENCE)
  assert_traced(oracle, call, label)
  if registry.gradient(op) then
    local backward = backwards.new(REFERENCE, call, oracle)
    local gradient_call = assert(backward:plan(backward:weights(function(like)
      return randn(like:shape(), like:dtype())
    end)))
    assert_traced(oracles.gradient(oracle, gradient_call, REFERENCE), gradient_call, "the gradient of " .. label)
  end
end

local function run(spec, ...)
  local folder <close> = shell.folder { ["a.lua"] = spec }
  return folder:opsh("a.lua", ...)
end

describe("the stock operator", function()
  for _, name in ipairs(NAMES) do
    it(name .. " is traced in every style of values, and so is its gradient", function()
      for style = 1, #floats.STYLES do
        check_case(ops[name], style)
      end
    end)
  end
end)

it("each stock operator has help, and models that its generator draws", function()
  assert.equal(66, #NAMES)
  for _, name in ipairs(NAMES) do
    local op = ops[name]
    local space = space_of(op, op.dtypes[#op.dtypes])
    assert(op.summary and op.rules.models[1], name)
    for i, model in ipairs(op.rules.models) do
      local wish = fields.merge(require("opsh.search.large").wish_of_model(op, model), { seed = name, scale = "one" })
      local sketch, label = steer.grant(space, wish), ("model %d of %s"):format(i, name)
      assert(steer.fits(sketch), label)
      for key, value in pairs(wish.pins) do
        assert(sketch.recipe.draws[key] == value or wish.forced[key] ~= nil, ("%s misses %s"):format(label, key))
      end
    end
  end
end)

describe("the stock", function()
  local OWN_SILU = [[
operator "silu" {
  inputs = { "A" }, outputs = { "B" }, dtypes = { "float64" }, shapes = { A = { "N" }, B = { "N" } },
  reference = function(t) return t.A * 100 end,
}
]]

  it("is read a family at a time, on first use", function()
    local folder <close> = shell.folder()
    local code = [[
local function show() print(package.loaded["opsh.stock.norms"] ~= nil, package.loaded["opsh.stock.unary"] ~= nil) end
show() print(ops.rms_norm_grad.forward == ops.rms_norm, ops.argmax_grad, ops.nothing, ops[1]) show()]]
    assert.same({ 0, "false\tfalse\ntrue\tnil\tnil\tnil\ntrue\tfalse\n" }, { folder:opsh("-e", code) })
  end)

  it("gives way to a spec's own operator, but not in other specs or in its own references", function()
    local folder <close> = shell.folder {
      ["s/a.lua"] = "local stock = ops.silu\n" .. OWN_SILU .. [[
test "own" (function()
  assert(ops.silu(ones { 1 }):get(0) == 100 and ops.silu_grad == nil and stock(ones { 1 }):get(0) < 1)
  assert(ops.swiglu(ones { 1 }, ones { 1 }):get(0) < 1)
end)]],
      ["s/b.lua"] = 'test "stock" (function() assert(ops.silu(ones { 1 }):get(0) < 1 and ops.silu_grad) end)',
    }
    shell.holds(select(2, folder:opsh "s"), "2 passed, 0 failed")
    shell.holds(select(2, run(OWN_SILU .. OWN_SILU)), "there is already an operator named 'silu'")
  end)

  it("is suggested, listed, described and completed", function()
    local folder <close> = shell.folder()
    shell.holds(select(2, run 'kernel "sofmax" {}'), "did you mean 'softmax'?")
    local status, listed = folder:opsh "ops"
    assert.equal(0, status)
    for _, name in ipairs(registry.names()) do
      shell.holds(listed, "\n  " .. name .. " ")
    end
    shell.holds(select(2, folder:opsh("help", "rms_norm")), "[..., N]", "default 1e-06", "opsh new rms_norm")
    assert.matches("^Out = ops%.sum%(.*\nt:sum%(", (select(2, folder:opsh("help", "sum"))))
    assert.same(
      { 2, "opsh: unknown help topic 'sofmax'; did you mean 'softmax'?\n" },
      { folder:opsh("help", "sofmax") }
    )
  end)

  it("does not hide a folder of specs named ops", function()
    local folder <close> = shell.folder { ["ops/a.lua"] = 'test "wrong" (error)' }
    assert.equal(1, (folder:opsh "ops"))
  end)
end)

describe("topk", function()
  local function status_with(index, expected)
    return (
      run(
        ([[
kernel "topk" { name = "mine", run = function() return tensor { 7, 5, 5 }, tensor(%s, "int64") end }
spec "topk"
forward "ties" { inputs = { X = tensor { 5, 7, 5, 1, 5 } }, attrs = { k = 3 }, expect = %s }]]):format(
          index,
          expected
        )
      )
    )
  end

  it("takes tied elements in any order", function()
    assert.equal(0, status_with("{ 1, 4, 0 }", "nil"))
    assert.equal(0, status_with("{ 1, 4, 0 }", "{ Index = { 1, 2, 4 } }"))
  end)

  it("takes no index twice, of another value or out of range", function()
    for _, index in ipairs { "{ 1, 4, 4 }", "{ 1, 0, 0 }", "{ 1, 0, 3 }", "{ 1, 0, 5 }", "{ 1, -1, 2 }" } do
      assert.equal(1, status_with(index, "nil"), index)
    end
  end)
end)

describe("on integers", function()
  it("an operator that moves or compares gives what it gives on the same values as floats", function()
    local checked = 0
    for _, name in ipairs(NAMES) do
      local op = ops[name]
      for style, dtype in ipairs(op.dtypes == require("opsh.stock.common").NUMBERS and INTEGERS or {}) do
        local space = space_of(op, dtype)
        local inputs, attrs = space:realize(steer.grant(space, { seed = name, style = style, most = 1e4 }).recipe)
        local widened = {}
        for _, slot in ipairs(op.inputs) do
          widened[slot.name] = slot.dtype and inputs[slot.name] or inputs[slot.name]:to "float64"
        end
        local exact = op(fields.merge(inputs, attrs))
        assert.equal(op.outputs[1].dtype or dtype, exact:dtype())
        assert(allclose(exact:to "float64", op(fields.merge(widened, attrs)):to "float64", { rtol = 0 }))
        checked = checked + 1
      end
    end
    assert.equal(14 * #INTEGERS, checked)
  end)

  it("a gradient is refused", function()
    local x = ones({ 2 }, "int8")
    local _, raised = pcall(ops.relu_grad, x, x, x)
    assert.equal("Unimplemented", raised.kind)
  end)

  it("a sweep passes a sound kernel with a gradient for floats, and fails one that starts a maximum at 0", function()
    local spec = [[
kernel "amax" {
  name = "mine", dtypes = { "int8", "float32" }, attrs = { axis = 0, keep = true },
  shapes = { X = { "M", "N" } },
  run = function(t, attrs) return ops.amax(t.X, attrs)%s end,
}
kernel "amax_grad" {
  name = "mine",
  run = function(t)
    local is_top = t.X:eq(t.Out):to(t.X:dtype())
    return t.dOut * is_top / is_top:sum(0, true)
  end,
}
spec "amax"
sweep "s" { largest = 4, dtypes = %s }]]
    shell.holds(select(2, run(spec:format("", "nil"))), "1 passed, 0 failed")
    shell.holds(select(2, run(spec:format(":maximum(0)", '{ "int8" }'))), "Out (int8", "0 passed, 1 failed")
  end)
end)

it("a norm's statistics may be listed with or without their last axis", function()
  for pattern, keep in pairs { ['{ "M" }'] = false, ['{ "M", 1 }'] = true } do
    for factor, status in pairs { [1] = 0, [2] = 1 } do
      local actual, output = run(([[
kernel "rms_norm" {
  name = "mine", shapes = { X = { "M", "N" }, Rstd = %s },
  run = function(t) return ops.rms_norm(t.X), %d / ((t.X * t.X):mean(1, %s) + 1e-6):sqrt() end,
}
kernel "rms_norm_grad" {
  name = "mine",
  run = function(t, _, n)
    local rstd = t.Rstd:reshape { n.M, 1 }
    return rstd * (t.dOut - t.Out * (t.dOut * t.Out):mean(1, true))
  end,
}
spec "rms_norm"
gradient "one row" { inputs = { X = randn { 1, 3 } } }
gradient "two" { inputs = { X = randn { 2, 3 } } }]]):format(pattern, factor, keep))
      assert.equal(status, actual, output)
    end
  end
end)

-- `make test-stock` runs the whole sweeps.
it("opsh new writes a kernel of each stock operator that passes some cases", function()
  local folder <close> = shell.folder {
    ["check.lua"] = [[
local only_kernels = setmetatable({ spec = type, sweep = function() return type end }, { __index = _G })
for name in pairs(require("opsh.stock").family_of) do
  assert(require("opsh.cli.new").main { name } == 0)
  assert(loadfile(name .. ".lua", "t", only_kernels))()
  local op, mine = ops[name], require("opsh.op.registry").kernel(ops[name], "mine")
  local space = require("opsh.search.space").new(op, mine.dtypes[1], { require("opsh.op.domain").of(op, mine) })
  for style = 1, 4 do
    local sketch = require("opsh.search.steer").grant(space, { seed = name .. style, style = style, most = 1e5 })
    local inputs, attrs = space:realize(sketch.recipe)
    local call = assert(require("opsh.contract.adapt").plan(mine, op, inputs, attrs))
    local verdict = require("opsh.check.generated").check(mine, call, { seed = name, has_gradient = true })
    assert(verdict.status == "passed", name .. ": " .. table.concat(verdict.lines or {}, "\n"))
  end
end]],
  }
  local status, output = folder:opsh("run", "check.lua")
  assert.equal(0, status, output:sub(-1000))
end)

describe("the bounds of stock operators", function()
  local function sweep_kernels(environment)
    local folder <close> = shell.folder()
    local spec = shell.quote(shell.root .. "/lua/test/stock/kernels.lua")
    return select(2, folder:sh(("%s LARGEST=10 opsh %s"):format(environment, spec)))
  end

  it("admit the algorithms in use", function()
    shell.holds(sweep_kernels "", "\n15 passed, 0 failed")
  end)

  it("admit no planted fault", function()
    shell.holds(sweep_kernels "FAULTY=1", "\n0 passed, 15 failed")
  end)

  it("hold a kernel to each NaN and infinity that PyTorch gives", function()
    local masked, nan, inf = tensor { { -math.huge, -math.huge }, { -math.huge, 1 } }, 0 / 0, math.huge
    local special = tensor { nan, inf, -inf, 0, -1 }
    for names, inputs in pairs {
      ["softmax log_softmax logsumexp sum cumsum amax amin"] = { X = masked },
      ["log sqrt rsqrt exp sin tanh erf relu elu leaky_relu sigmoid softplus clamp"] = { X = special },
      ["silu mish hardswish gelu"] = { X = tensor { nan, inf } },
      ["layer_norm rms_norm var mean softmax logsumexp"] = { X = tensor { nan, 1 } },
      ["add sub mul div pow maximum minimum"] = { X = special, Y = special:reshape { -1, 1 } },
      cross_entropy = { X = eye(2), Target = full({ 2 }, -100, "int64") },
    } do
      for name in names:gmatch "%S+" do
        local bound = oracles.consult(ops[name]:plan(inputs), REFERENCE).tolerances.Out.bound
        assert(not bound or bound:isfinite():all(), ("%s leaves elements unjudged: %s"):format(name, bound))
      end
    end
  end)
end)
