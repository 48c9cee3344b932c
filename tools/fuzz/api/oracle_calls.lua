-- Sound calls of what the oracle is made of: radii, stand-ins, traced references and the stock operators.

local Space = require "opsh.search.space"
local fields = require "opsh.fields"
local intercept = require "opsh.core.intercept"
local oracles = require "opsh.oracle"
local plausible = require "api.plausible"
local registry = require "opsh.op.registry"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"

local oracle_calls = {}

local choose, random, any = plausible.choose, math.random, plausible.tensor

-- Each takes a generator and a trace, so a round calls only some.
local STOCK_PER_ROUND = 8

local function rounding()
  return {
    arithmetic = 1e-7,
    function_error = 1e-6,
    absolute = 1e-6,
    underflow = 1e-38,
    largest = 1e38,
    term = 1e-7,
    sum_unit = 1e-7,
  }
end

-- A chain of elementwise steps over tensors that broadcast to [3, 5].
local function program(depth)
  if depth == 0 then
    local sizes = choose { {}, { 5 }, { 3, 1 }, { 3, 5 } }
    return { value = any(sizes), radius = random(2) == 1 and rand(sizes) or nil }
  end
  local rule =
    choose { "add", "multiply", "divide", "power", "log", "exp", "tanh", "maximum", "where", "round", "less" }
  return { program(depth - 1), program(random(0, depth - 1)), program(0), rule = rule, p = random(0, 2), q = 0 }
end

local function node(sizes)
  local made = program(random(0, 3))
  made.shape = sizes
  return made
end

function oracle_calls.stock_arguments(name)
  local op = ops[name]
  local space = Space.new(op, choose(op.dtypes), { require("opsh.op.domain").of(op, registry.REFERENCE) })
  return space:realize(steer.grant(space, { seed = tostring(random(0)), style = random(4), most = 1e4 }).recipe)
end

-- stylua: ignore
oracle_calls.ARGUMENTS = {
  ["opsh.core.radius.evaluate"] = function() return node { 3, 5 }, rounding() end,
  ["opsh.core.radius.fold"] = function()
    return node { 2, 3, 5 }, rounding(), choose { "sum", "cumsum", "max" }, random(0, 2), 2, 1
  end,
  ["opsh.core.radius.multiply"] = function()
    return node { 3, 5 }, { value = randn { 5, 2 }, shape = { 5, 2 } }, rounding()
  end,
  of_totals = function()
    return randn { 4 }, { magnitudes = rand { 4 }, radii = rand { 4 }, counts = arange(4), count = 3 }, rounding()
  end,
  grid = function() return any(), 2 ^ random(0, 53) end,
  ["opsh.core.intercept.start"] = function() return function(_, real, ...) return real(...) end end,
  stand_in = function() return { any() } end,
  behind = function() return intercept.stand_in {} end,
}

-- A hook that stayed would answer the fuzzer's own calls.
local function run_intercepted(start, ...)
  local t = any()
  local _ <close> = setmetatable({}, { __close = intercept.stop })
  start(...)
  return (t + t):sum(), where(t, t, 0)
end

-- C code must refuse a stand-in wherever it looks for elements.
local function use_stand_in(stand_in, ...)
  local object, t = stand_in(...), any()
  local methods = getmetatable(t).__index
  local method = methods[choose(fields.sorted_keys(methods))]
  return pcall(method, object, t), pcall(method, t, object), pcall(ops.inverse, object), pcall(tostring, object)
end

oracle_calls.USES = {
  ["opsh.core.intercept.start"] = run_intercepted,
  ["opsh.core.intercept.stand_in"] = use_stand_in,
}

local traced_step

-- Runs a tensor's method inside a reference, and then in its reverse pass.
local function in_reference(method)
  return function(t, ...)
    local rest = table.pack(...)
    function traced_step(x)
      return method(x, table.unpack(rest, 1, rest.n))
    end
    local inputs = { X = tensors.is_tensor(t) and t:to "float32" or t }
    local oracle = oracles.consult(ops.traced:plan(inputs), registry.REFERENCE)
    inputs.dOut = ones({ 1 }, "float32")
    return oracle.values.Out, ops.traced_grad(inputs)
  end
end

local function traced_stock(name)
  return function(inputs, attrs, ...)
    local result = ops[name](inputs, attrs, ...)
    local is_planned, call = pcall(ops[name].plan, ops[name], inputs, attrs)
    return result, is_planned and oracles.consult(call, registry.REFERENCE)
  end
end

function oracle_calls.add_functions(functions)
  operator "traced" {
    inputs = { "X" },
    outputs = { "Out" },
    dtypes = { "float32" },
    grad = { needs = { "X" } },
    infer = function()
      return { 1 }
    end,
    reference = function(t)
      local result = traced_step(t.X * 3)
      return (type(result) == "userdata" and result or t.X):reshape(-1):to("float64"):sum(0, true)
    end,
  }
  for _, name in ipairs(fields.sorted_keys(functions)) do
    if name:find "^tensor:" then
      functions["traced " .. name] = in_reference(functions[name])
    end
  end
  local names = fields.sorted_keys(require("opsh.stock").family_of)
  for _ = 1, STOCK_PER_ROUND do
    local name = choose(names)
    functions["stock." .. name] = traced_stock(name)
  end
end

return oracle_calls
