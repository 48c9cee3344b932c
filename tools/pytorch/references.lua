-- Each function of references.py is a reference. Run in float32, it is also a sound kernel.

local py = python.load("references.py", { torch = true })
local generated = require "opsh.check.generated"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
local traced = require "opsh.oracle.traced"
local verdicts = require "opsh.verdict"

local NAMES = "rms_norm norms activations rope attention layers moves recurrence statistics routing losses "
  .. "own_backward own_detach opaque_branch opaque_list opaque_operation"

for name in NAMES:gmatch "%S+" do
  local op = operator("written_" .. name) {
    inputs = { "X", "W" },
    outputs = { "Out" },
    dtypes = { "float32" },
    shapes = { X = { 2, 4, 6, 6 }, W = { 6 }, Out = { 2, 4, 6, 6 } },
    grad = { needs = { "X" } },
    reference = py[name],
  }
  kernel(op.name) { name = "torch", run = py[name] }

  local inputs = { X = randn({ 2, 4, 6, 6 }, "float32"), W = randn({ 6 }, "float32") }
  spec(op.name)
  test "passes a sound kernel and its gradient"(function()
    local settings = { seed = name, has_gradient = true }
    local verdict, _, backward = generated.check(registry.kernel(op, "torch"), op:plan(inputs, {}), settings)
    assert(backward == "passed" and #verdicts.unproven(verdict) == 0, table.concat(verdict.lines or {}, "\n"))
  end)
  test "is traced if it can be, and has narrow bounds"(function()
    local oracle = oracles.consult(op:plan(inputs, {}), { name = "any" })
    assert((oracle.provider == traced) == not name:find "^opaque")
    local expected = oracle.expectations.Out
    assert((expected.value:abs() * 1e-3):gt(expected.tolerance.bound):mean() > 0.5)
  end)
end
