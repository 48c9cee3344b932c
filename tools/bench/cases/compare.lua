local group = ...
local case = group("comparisons", { goal = 3 })

local SYMBOLS = {
  less_than = "<",
  less_equal = "<=",
  equal = "==",
  not_equal = "!=",
  greater_than = ">",
  greater_equal = ">=",
}

-- Operator, dtype, X's shape, and Y's unless Y is a number.
local CASES = {
  { "less_than", "float32", { 4 }, { 4 }, budget = 0.3e-6 },
  { "equal", "int64", { 2, 3 }, { 3 }, budget = 0.3e-6 },
  { "greater_than", "float64", { 2, 3 }, budget = 0.3e-6 },
  { "less_than", "float32", { 1000 }, { 1000 } },
  { "less_than", "float32", { 64, 64 } },
  { "less_than", "float64", { 10000 }, { 10000 } },
  { "less_than", "uint8", { 30000 }, { 30000 } },
  { "less_equal", "float32", { 100003 }, { 100003 } },
  { "greater_than", "float32", { 100003 } },
  { "equal", "bool", { 1001, 1003 }, { 1001, 1003 } },
  { "greater_equal", "int8", { 1001, 1003 } },
  { "not_equal", "uint16", { 1001, 1003 }, { 1001, 1003 } },
  { "less_than", "int16", { 1001, 1003 }, { 1003 } },
  { "less_than", "float16", { 1001, 1003 }, { 1001, 1003 } },
  { "equal", "bfloat16", { 1001, 1003 }, { 1001, 1003 } },
  { "less_than", "float32", { 1001, 1003 }, { 1001, 1003 } },
  { "less_than", "uint32", { 1001, 1003 }, { 1003 } },
  { "equal", "int32", { 1001, 1003 }, { 1001, 1 } },
  { "less_than", "uint64", { 1001, 1003 } },
  { "equal", "int64", { 1001, 1003 }, { 1001, 1003 } },
  { "less_than", "float32", { 100000, 3 }, { 3 } },
  { "less_than", "float32", { 100000, 3 }, { 100000, 1 } },
  { "less_than", "uint8", { 1080, 1920, 3 }, { 1080, 1, 3 } },
  { "greater_than", "float64", { 10000, 37 }, { 10000, 1 } },
  { "less_than", "float32", { 3000, 5, 20 }, { 3000, 1, 20 } },
  { "less_equal", "float32", { 8, 64, 56, 56 }, { 64, 1, 1 } },
  { "less_than", "float32", { 4096, 4096 }, { 4096, 4096 } },
  { "greater_than", "float32", { 4096, 4096 } },
  { "equal", "uint8", { 8192, 8192 }, { 8192, 8192 } },
}

for _, row in ipairs(CASES) do
  local name, dtype, x_shape, y_shape = table.unpack(row)
  local expression, with = ("x %s y"):format(SYMBOLS[name]), y_shape and table.concat(y_shape, "x") or "a number"
  local function draw(shape)
    return randint(0, dtype == "bool" and 2 or 10, shape, "uint8"):to(dtype)
  end
  case(("%s %s %s with %s"):format(name, dtype, table.concat(x_shape, "x"), with)) {
    inputs = function()
      return { x = draw(x_shape), y = y_shape and draw(y_shape) or 5 }
    end,
    opsh = ("ops.%s(x, y)"):format(name),
    peers = {
      numpy = dtype ~= "bfloat16" and expression or nil,
      -- PyTorch cannot order its wider unsigned types.
      torch = not dtype:match "^uint%d%d" and expression or nil,
    },
    budget = row.budget,
  }
end
