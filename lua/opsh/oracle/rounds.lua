-- A kernel's `rounds`: inputs that it first rounds to a dtype or a block format. A tie may go either way.

local elementwise = require "opsh.trace.elementwise"
local nodes = require "opsh.trace.node"
local tensors = require "opsh.core.tensor"
local trace = require "opsh.trace"
local values = require "opsh.values"

local rounds = {}

---A relative move that tips a tie, and no value that float32 holds beside one.
local NUDGE = 2 ^ -40

---@param name string
---@return fun(x: opsh.Tensor): opsh.Tensor
local function quantizer(name)
  return require("opsh.blocks").find(name).round
end

---The slope passes straight through.
---@param node opsh.Node
---@param target string
---@return opsh.Node
function rounds.traced(node, target)
  local rounded
  if values.DTYPES[target] then
    rounded = elementwise.round_to(elementwise.widen(node, NUDGE, 0), target)
  else
    rounded = nodes.force(trace.output(trace.call(quantizer(target), trace.present(node)), node.shape))
  end
  local passed = nodes.computed({ node, adjoint = elementwise.identity }, assert(rounded.value), rounded.radius)
  nodes.state.overrides_slopes = true
  return nodes.pick_from(passed, { rounded })
end

---@param inputs opsh.Values
---@param kernel opsh.Kernel
---@param lean? number 1 or -1 to tip ties away from zero or towards it
---@return opsh.Values in their own dtypes
function rounds.plain(inputs, kernel, lean)
  local rounded = require("opsh.fields").merge(inputs)
  for name, target in pairs(kernel.rounds or {}) do
    local input = inputs[name]
    if input then
      local wide = input:to "float64" * (1 + (lean or 0) * NUDGE)
      wide = values.DTYPES[target] and tensors.rounded(wide, target) or quantizer(target)(wide)
      rounded[name] = values.with_lod_of(tensors.rounded(wide, input:dtype()), input)
    end
  end
  return rounded
end

return rounds
