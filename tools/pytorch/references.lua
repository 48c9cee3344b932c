-- Each function of references.py is a reference. Run in float32, it is also a sound kernel.

local py = python.load("references.py", { torch = true })
local oracles, traced = require "opsh.oracle", require "opsh.oracle.traced"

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
  gradient "passes in float32" { inputs = inputs }
  test "is traced if it can be, and tells a wrong result"(function()
    local oracle = oracles.consult(op:plan(inputs, {}), { name = "any" })
    assert((oracle.provider == traced) == not name:find "^opaque")
    local expected = oracle.expectations.Out
    assert((expected.value:abs() * 1e-3):gt(expected.tolerance.bound):mean() > 0.5)
  end)
end
