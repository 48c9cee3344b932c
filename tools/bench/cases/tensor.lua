-- The tensor library against NumPy. Each row is a Lua call, the same in Python, and options.
local group = ...

local SIZES = { tiny = { 2, 5 }, cache = { 70, 101 }, memory = { 1500, 2001 } }
local F32, I32, I64, U8 = { dtype = "float32" }, { dtype = "int32" }, { dtype = "int64" }, { dtype = "uint8" }
local SUMMED_F32 = { dtype = "float32", tolerance = 1e-4 }
local UNCHECKED, LISTS = { tolerance = false }, { tolerance = false, lists = true }

local function draw(shape, dtype)
  return dtype:find "int" and randint(1, 11, shape, dtype) or (rand(shape) + 0.5):to(dtype)
end

local function inputs(shape, options)
  local dtype, columns = options.dtype or "float64", shape[#shape]
  local x = draw(shape, dtype)
  return {
    x = x,
    y = draw(shape, dtype),
    row = draw({ columns }, dtype),
    column = draw({ shape[1], 1 }, dtype),
    mask = x:gt(1),
    picks = randint(0, columns, { columns }),
    shape = shape,
    lists = options.lists and x:totable() or nil,
  }
end

local SETUP = "from scipy.special import erf; rng = np.random.default_rng(1)"

local function declare(group_name, sizes, rows)
  local case = group(group_name, { goal = 1 })
  for _, row in ipairs(rows) do
    local options = row[3] or {}
    for _, size in ipairs(sizes) do
      local shape = options.lists and size == "memory" and { 300, 1001 } or SIZES[size] or size
      case(("%s, %s %s"):format(row[1], table.concat(shape, "x"), options.dtype or "float64")) {
        inputs = function()
          return inputs(shape, options)
        end,
        opsh = row[1],
        peers = { numpy = row[2] },
        setup = SETUP,
        tolerance = options.tolerance,
      }
    end
  end
end

local EVERY_SIZE = { "tiny", "cache", "memory" }

declare("tensor creation", EVERY_SIZE, {
  { "tensor(lists)", "np.array(lists, np.float64)", LISTS },
  { 'tensor(lists, "float32")', "np.array(lists, np.float32)", LISTS },
  { "x:totable()", "x.tolist()", LISTS },
  { "zeros(shape)", "np.zeros(shape)" },
  { "full(shape, 1.5)", "np.full(shape, 1.5)" },
  { "arange(x:numel())", "np.arange(x.size, dtype=np.float64)" },
  { "rand(shape)", "rng.random(shape)", UNCHECKED },
  { 'randn(shape, "float32")', "rng.standard_normal(shape, np.float32)", UNCHECKED },
  { "randint(0, 1000, shape)", "rng.integers(0, 1000, shape)", UNCHECKED },
  { 'x:to "float32"', "x.astype(np.float32)" },
  { 'x:to "float16"', "x.astype(np.float16)" },
  { 'x:to "float64"', "x.astype(np.float64)", F32 },
  { 'x:to "int32"', "x.astype(np.int32)", U8 },
  { 'x:to "uint8"', "x.astype(np.uint8)", I32 },
})

declare("tensor moves", EVERY_SIZE, {
  { "x:copy()", "x.copy()" },
  { "x:transpose(0, 1)", "x.T.copy()" },
  { "x:transpose(0, 1)", "x.T.copy()", F32 },
  { "x:transpose(0, 1)", "x.T.copy()", U8 },
  { "x:slice(1, 1)", "x[:, 1:].copy()" },
  { "x:take(1, picks)", "x.take(picks, 1)" },
  { "concat({ x, column }, 1)", "np.concatenate((x, column), 1)" },
})

declare("tensor arithmetic", EVERY_SIZE, {
  { "x + y", "x + y" },
  { "x + y", "x + y", F32 },
  { "x + y", "x + y", { dtype = "float16" } },
  { "x + y", "x + y", U8 },
  { "x * y", "x * y", I32 },
  { "x * y", "x * y", I64 },
  { "x * 2", "x * 2" },
  { "x / y", "x / y" },
  { "x - row", "x - row" },
  { "x - column", "x - column" },
  { "column * row", "column * row" },
  { "x:lt(y)", "x < y" },
  { "x:gt(1)", "x > 1", F32 },
  { "x:maximum(y)", "np.maximum(x, y)" },
  { "x:clamp(0.7, 1.2)", "x.clip(0.7, 1.2)" },
  { "where(mask, x, y)", "np.where(mask, x, y)" },
})

local functions = { { "x:erf()", "erf(x)" }, { "x ^ y", "x ** y" }, { "x ^ y", "x ** y", F32 } }
for _, exponent in ipairs { 2, 3, 0.5 } do
  functions[#functions + 1] = { "x ^ " .. exponent, "x ** " .. exponent }
end
for name in ("exp expm1 log log1p tanh sin sqrt abs floor"):gmatch "%S+" do
  for _, options in ipairs { {}, F32 } do
    functions[#functions + 1] = { ("x:%s()"):format(name), ("np.%s(x)"):format(name), options }
  end
end
declare("tensor functions", { "tiny", "cache" }, functions)

local function reductions(names, options, rows)
  for name in names:gmatch "%S+" do
    for _, axis in ipairs { "", "0", "1" } do
      rows[#rows + 1] = { ("x:%s(%s)"):format(name, axis), ("x.%s(%s)"):format(name, axis), options }
    end
  end
  return rows
end
declare("tensor reductions", EVERY_SIZE, reductions("sum max argmax cumsum", {}, reductions("sum", SUMMED_F32, {})))
declare("tensor reductions", { "cache" }, reductions("mean", {}, reductions("sum max", U8, {})))

declare(
  "tensor short rows",
  { { 30000, 3 }, { 5000, 17 }, { 3, 30000 } },
  reductions("sum max argmax", {}, {
    { "x - row", "x - row" },
    { "x - column", "x - column" },
    { "x + column", "x + column", U8 },
    { "x:transpose(0, 1)", "x.T.copy()" },
  })
)

declare("tensor middle axes", { { 20000, 3, 3 }, { 200, 300, 3 }, { 30, 40, 50 } }, {
  { "x:transpose(1, 2)", "x.swapaxes(1, 2).copy()" },
  { "x:transpose(0, 1)", "x.swapaxes(0, 1).copy()", F32 },
  { "x:permute { 2, 0, 1 }", "x.transpose(2, 0, 1).copy()", U8 },
  { "x:slice(2, 1, 2)", "x[:, :, 1:2].copy()" },
  { "x:sum(1)", "x.sum(1)" },
  { "x:max(1)", "x.max(1)", F32 },
  { "x:argmax(1)", "x.argmax(1)" },
  { "x:argmax(2)", "x.argmax(2)", I32 },
  { "x:cumsum(1)", "x.cumsum(1)" },
  { "x - x:max(1, true)", "x - x.max(1, keepdims=True)" },
  { "x * mask", "x * mask" },
  { "x ^ y", "x ** y", I64 },
  { "x:ne(0):all()", "(x != 0).all()" },
})

declare("tensor matmul", { { 3, 3 }, { 33, 33 }, { 500, 500 }, { 5000, 4, 4 }, { 50, 30, 30 } }, {
  { "x:matmul(y)", "x @ y" },
  { "x:matmul(y)", "x @ y", F32 },
  { "x:matmul(y)", "x @ y", I64 },
  { "x:matmul(row)", "x @ row" },
})
