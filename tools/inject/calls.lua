-- Runs under the shim. Repeats each call with its first allocation failing, then its second, and so on: each time it
-- must give the right result, or say that memory ran out.

local inject_at = native.load(arg[1]):fn "long inject_at(long call)"
local sqlite = require "opsh.core.sqlite"

local x, long = randn { 3, 40 }, randn({ 1 << 17 }, "float32")
local small, large = randn { 9, 3, 3 } + eye(3) * 4, randn { 70, 70 } + eye(70) * 20
local tall, row = randn { 3000, 40 }, randn { 1, 40 }
local words, texts = tokens { "kitten", ("flaw"):rep(70) }, tokens { "sitting", ("lawn"):rep(80) }
local many = randint(0, 4, { 8000, 1 }):with_lengths { full({ 80 }, 100, "int64"):totable() }
local others = randint(0, 4, { 8000, 1 }):with_lengths(many:lengths())

local function saved(name, value)
  tensor.save(name, value)
  return tensor.load(name)
end

-- stylua: ignore
local CALLS = {
  construct = function() return tensor({ { 1, 2 }, { 3, 4 } }, "int8"):to("float16"):with_lengths { { 1, 1 } } end,
  arithmetic = function() return where(x:gt(0), x:exp(), -x + { 1 }):transpose():cumsum(0) end,
  moves = function() return concat({ x, x:take(0, { 2, 0 }) }):slice(1, 3):reshape { -1 } end,
  reduce = function() return tall:sum(0) + long:max() end,
  matmul = function() return tall:matmul(tall:slice(0, 0, 300):transpose()):max(0) end,
  text = function() return tokens { tostring(x), table.concat(x:totable()[1], " ") } end,
  npy = function() return saved("x.npy", tall) end,
  npz = function() return saved("x.npz", { x = x, y = long }).y end,
  safetensors = function() return saved("x.safetensors", { x = x, y = long }).y end,
  report = function() return tokens { select(2, allclose(x, x * 2)) } end,
  native = function() return tensor(native.load("libm.so.6"):fn "double cos(double)"(0)) end,
  sqlite = function() return tensor(assert(assert(assert(sqlite.open ""):prepare "SELECT ? x"):run(1))[1].x) end,
}

for _, kernel in ipairs { "reference", "tuned" } do
  for name, call in pairs {
    reverse = { X = array { x, words }, axis = 0 },
    less_than = { X = tall, Y = row },
    ["inverse small"] = { Input = small },
    ["inverse large"] = { Input = large },
    inverse_grad = { Output = large, dOutput = large },
    ["squared_l2_distance tall"] = { X = tall, Y = row },
    ["squared_l2_distance wide"] = { X = long:reshape { 1, -1 }, Y = long:reshape { 1, -1 } * 2 },
    squared_l2_distance_grad = { X = tall, Y = row, sub_result = tall, dOut = tall:slice(1, 0, 1) },
    ["edit_distance few"] = { Hyps = words, Refs = texts },
    ["edit_distance many"] = { Hyps = many, Refs = others },
  } do
    call.kernel = kernel
    CALLS[name .. " " .. kernel] = function()
      return (ops[name:match "%S+"](call))
    end
  end
end

local failures = 0

---@param name string
---@param call fun(): opsh.Tensor
---@param expected opsh.Tensor
local function fail_each_allocation(name, call, expected)
  local nth, count = 0, math.huge
  while nth <= count do
    nth = nth + 1
    inject_at(nth)
    local ok, result = pcall(call)
    count = inject_at(0)
    local is_right = ok and allclose(result, expected) or not ok and tostring(result):find " memory"
    assert(is_right, ("%s, at allocation %d: %s"):format(name, nth, result))
    failures = failures + (ok and 0 or 1)
  end
end

-- The first call that needs LAPACKE loads it, so here the expected result cannot come from a call before.
local identity = eye(3)
fail_each_allocation("the first inverse", function()
  return ops.inverse { Input = identity, kernel = "reference" }
end, identity)
for name, call in pairs(CALLS) do
  fail_each_allocation(name, call, call())
end
assert(failures > 0, "no allocation failed")
print(failures .. " calls ran out of memory")
