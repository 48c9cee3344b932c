-- Traces a function of tensors: runs it on stand-ins, and so learns each value's radius and gradient.
--
-- A function that does what a trace cannot follow, such as reading its inputs one by one or passing them to C, only
-- ends the trace. The caller then treats it as opaque.

local calls = require "opsh.trace.calls"
local intercept = require "opsh.core.intercept"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local operands = require "opsh.trace.operands"
local reverse = require "opsh.trace.reverse"
local values = require "opsh.values"

local trace = {}

---For values alone.
local NO_ROUNDING = setmetatable({ largest = math.huge, is_normwise = false }, {
  __index = function()
    return 0
  end,
})

---Runs `work` as one trace. Any error ends it.
---@param state table its settings, which become an opsh.TraceState
---@param work function
---@param ... any
---@return boolean ok
---@return any result or the error
function trace.run(state, work, ...)
  local outer = nodes.state
  state.precision, state.constants, state.assigned = state.precision or NO_ROUNDING, {}, {}
  nodes.state = state
  local ok, result = pcall(work, ...)
  intercept.stop()
  nodes.state = outer
  if result == nodes.TOO_LARGE then
    error(result)
  end
  return ok, result
end

---Calls a user's function within a trace.
---@param user_function function
---@param ... any
---@return any ...
function trace.call(user_function, ...)
  intercept.start(calls)
  local results = table.pack(user_function(...))
  assert(intercept.stop(), "the function caught the error that ended its trace")
  return table.unpack(results, 1, results.n)
end

---For a reference: steps that no kernel takes in half width, such as those that turn a position into an angle.
---@param compute fun(): ... gives tensors
---@return opsh.Tensor ...
function trace.in_full_width(compute)
  local state = nodes.state
  local own = state and state.precision
  if not (own and rawget(own, "wide")) then
    return compute()
  end
  state.precision = own.wide
  local results = { compute() }
  if intercept.stop() then
    for _, result in ipairs(results) do
      nodes.force(operands.node(result))
    end
    intercept.start(calls)
  end
  state.precision = own
  return table.unpack(results)
end

---@return boolean whether the reference is being run for its gradient
function trace.is_gradient()
  return nodes.state ~= nil and nodes.state.is_gradient == true
end

---@param integers opsh.Tensor that a reference computed
---@return boolean whether rounding could change any of them
function trace.is_uncertain(integers)
  return intercept.behind(integers) ~= nil
end

---A floating input as a reference sees it: in float64, and the same in every kernel.
---@param value opsh.Tensor
---@return opsh.Node
function trace.input(value)
  local node = nodes.given(value)
  node.varies, node.input = true, value
  return node
end

trace.present = operands.present

---@param object any what a reference returned for an output
---@param shape integer[]
---@return opsh.Node
function trace.output(object, shape)
  local node = operands.node(object)
  if #node.shape == 0 and #shape > 0 and (nodes.state.needs_check or type(object) ~= "userdata") then
    node = moves.reshape(node, shape)
  end
  assert(type(object) ~= "table" and values.same_shape(node.shape, shape), "the shape is wrong")
  return node
end

---A function to differentiate, and where.
---@class opsh.Differentiation
---@field evaluate fun(inputs: opsh.Values): opsh.Values by name
---@field inputs opsh.Values
---@field guessed table<string, boolean> inputs of which only the shape is known
---@field seeds opsh.Values the gradient of each output
---@field wrt string[]

---@param job opsh.Differentiation
---@return opsh.Values inputs for the function
---@return table<string, opsh.Node> leaves the floating ones
---@return boolean are_finite
local function make_leaves(job)
  local inputs, leaves, are_finite = {}, {}, true
  for name, object in pairs(job.inputs) do
    inputs[name] = object
    if values.DTYPES[operands.dtype(object)].kind == "float" then
      local source = operands.traced(object) or trace.input(object)
      -- A node of its own, since two inputs may be one tensor.
      local leaf = moves.reshape(source, source.shape)
      leaf.varies, leaf.is_guessed, leaf.input, leaf.dtype = true, job.guessed[name], source.input, "float64"
      leaves[name], inputs[name] = leaf, operands.present(leaf)
      are_finite = are_finite and leaf.value:isfinite():all()
    end
  end
  return inputs, leaves, are_finite
end

---@param job opsh.Differentiation
---@return table<string, opsh.Node>
local function differentiate(job)
  local state, outputs, seeds, targets, gradients = nodes.state, {}, {}, {}, {}
  local inputs, leaves, are_finite = make_leaves(job)
  local was_taping, has_zero_seed = state.is_taping, false
  state.is_taping, state.is_gradient = true, true
  local results = trace.call(job.evaluate, inputs)
  for _, name in ipairs(require("opsh.fields").sorted_keys(job.seeds)) do
    table.insert(seeds, operands.traced(job.seeds[name]) or trace.input(job.seeds[name]))
    table.insert(outputs, trace.output(results[name], seeds[#seeds].shape))
    has_zero_seed = has_zero_seed or nodes.force(seeds[#seeds]).value:eq(0):any()
  end
  state.is_taping = was_taping
  assert(not state.has_lost_slopes, "values were taken apart as bits")
  for i, name in ipairs(job.wrt) do
    targets[i] = leaves[name]
  end
  for i, gradient in ipairs(reverse.gradients(outputs, seeds, targets, are_finite and not has_zero_seed)) do
    gradients[job.wrt[i]] = gradient
    state.has_used_guess = state.has_used_guess or gradient.is_guessed
  end
  return gradients
end

---@param job opsh.Differentiation
---@return opsh.Values
local function plain_gradients(job)
  local gradients = differentiate(job) --[[@as table<string, any>]]
  for name, gradient in pairs(gradients) do
    gradients[name] = nodes.reals(gradient):copy()
  end
  return gradients --[[@as opsh.Values]]
end

---Gradients by a reverse pass. Called from a function that is being traced, it takes and gives stand-ins.
---@param job opsh.Differentiation
---@return opsh.Values? gradients by input; nil if the function is opaque
---@return boolean? has_used_guess
function trace.gradients(job)
  if intercept.stop() then
    local gradients = {}
    for name, gradient in pairs(differentiate(job)) do
      gradients[name] = operands.present(gradient)
    end
    intercept.start(calls)
    return gradients, nodes.state.has_used_guess
  end
  local state = {}
  local ok, gradients = trace.run(state, plain_gradients, job)
  return ok and gradients or nil, state.has_used_guess
end

return trace
