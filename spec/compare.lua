local NAN, INF = 0 / 0, math.huge
local FLOATS = { "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64" }

-- Lua's own operators give the expected values: they are exact on integers, and follow IEEE 754 on floats.
local OPERATORS = {
  { "less_than", "<" },
  { "less_equal", "<=" },
  { "equal", "==" },
  { "not_equal", "~=" },
  { "greater_than", ">" },
  { "greater_equal", ">=" },
}

-- Values that each dtype holds exactly: its ends, and neighbours that a narrower comparison would confuse.
local EDGES = {
  { "uint8", { 0, 1, 127, 128, 255 } },
  { "uint16", { 0, 256, 32767, 32768, 65535 } },
  { "uint32", { 0, 65536, (1 << 31) - 1, 1 << 31, (1 << 32) - 1 } },
  { "uint64", { 0, 1 << 32, math.maxinteger - 1, math.maxinteger, 2.0 ^ 63, 2.0 ^ 64 - 2048 } },
  { "int8", { -128, -1, 0, 1, 127 } },
  { "int16", { -32768, -1, 0, 256, 32767 } },
  { "int32", { -(1 << 31), -1, 0, (1 << 31) - 2, (1 << 31) - 1 } },
  { "int64", { math.mininteger, -1, 0, 1 << 32, math.maxinteger - 1, math.maxinteger } },
  { "float8_e4m3fn", { NAN, -448, -2, -1, -0.0, 0.0, 2 ^ -9, 1, 1 + 2 ^ -3, 416, 448 } },
  { "float8_e5m2", { NAN, -INF, -2, -1, -0.0, 0.0, 2 ^ -16, 1, 1 + 2 ^ -2, 57344, INF } },
  { "float16", { NAN, -INF, -2, -1, -0.0, 0.0, 2 ^ -24, 1, 1 + 2 ^ -10, 65504, INF } },
  { "bfloat16", { NAN, -INF, -2, -1, -0.0, 0.0, 2 ^ -133, 1, 1 + 2 ^ -7, 2 ^ 127, INF } },
  { "float32", { NAN, -INF, -2, -1, -0.0, 0.0, 2 ^ -149, 1, 1 + 2 ^ -23, 2 ^ 127, INF } },
  { "float64", { NAN, -INF, -2, -1, -0.0, 0.0, 2 ^ -1074, 1, 1 + 2 ^ -52, 2 ^ 1023, INF } },
}

-- X's shape, Y's, the axis, and Y's shape once it is lined up with X's.
local BROADCASTS = {
  { { 2, 3, 4 }, { 2, 3, 4 }, -1, { 2, 3, 4 } },
  { { 2, 3, 4 }, { 4 }, -1, { 1, 1, 4 } },
  { { 2, 3, 4 }, { 3, 4 }, -1, { 1, 3, 4 } },
  { { 2, 3, 4 }, { 3, 1 }, -1, { 1, 3, 1 } },
  { { 2, 3, 4 }, { 2, 1, 4 }, -1, { 2, 1, 4 } },
  { { 2, 3, 4 }, { 1 }, -1, { 1, 1, 1 } },
  { { 2, 3, 4 }, {}, -1, { 1, 1, 1 } },
  { { 2, 3, 4 }, { 3 }, 1, { 1, 3, 1 } },
  { { 3, 3, 3 }, { 3 }, 0, { 3, 1, 1 } },
  { { 2, 3 }, { 3, 1 }, 1, { 1, 3 } },
}

local function shape_text(shape)
  return "[" .. table.concat(shape, ", ") .. "]"
end

local function results(holds, lefts, rights, shape)
  local list = {}
  for index, left in ipairs(lefts) do
    list[index] = holds(left, rights[index])
  end
  return tensor(list):reshape(shape)
end

local function every_pair(values)
  local lefts, rights = {}, {}
  for _, left in ipairs(values) do
    for _, right in ipairs(values) do
      lefts[#lefts + 1], rights[#rights + 1] = left, right
    end
  end
  return lefts, rights
end

local function flat(t)
  return t:reshape({ t:numel() }):totable()
end

local function value_cases(holds)
  for _, edge in ipairs(EDGES) do
    local dtype, lefts, rights = edge[1], every_pair(edge[2])
    forward("the edges of " .. dtype) {
      inputs = { X = tensor(lefts, dtype), Y = tensor(rights, dtype) },
      expect = { Out = results(holds, lefts, rights, { #lefts }) },
    }
  end
  forward "false is below true" {
    inputs = { X = tensor { false, false, true, true }, Y = tensor { false, true, false, true } },
    expect = { Out = results(holds, { 0, 0, 1, 1 }, { 0, 1, 0, 1 }, { 4 }) },
  }
  forward "rank 0" { inputs = { X = tensor(2), Y = tensor(3) }, expect = { Out = tensor(holds(2, 3)) } }
  forward "empty" { inputs = { X = zeros { 0, 3 }, Y = zeros { 3 } }, expect = { Out = zeros({ 0, 3 }, "bool") } }
  forward "Out has X's LoD" {
    inputs = { X = tensor({ 1, 2, 3 }):with_lengths { { 2, 1 } }, Y = tensor({ 2, 2, 2 }):with_lengths { { 3 } } },
    expect = { Out = results(holds, { 1, 2, 3 }, { 2, 2, 2 }, { 3 }):with_lengths { { 2, 1 } } },
  }
end

local function number_cases(holds)
  forward "a number that fits an integer dtype" {
    inputs = { X = tensor({ 10, 44, 255 }, "uint8"), Y = 44.0 },
    expect = { Out = results(holds, { 10, 44, 255 }, { 44, 44, 44 }, { 3 }) },
  }
  forward "a number keeps all 64 bits" {
    inputs = { X = tensor({ (1 << 53), (1 << 53) + 1 }, "int64"), Y = (1 << 53) + 1 },
    expect = { Out = results(holds, { 0, 1 }, { 1, 1 }, { 2 }) },
  }
  for _, dtype in ipairs(FLOATS) do
    forward("a number is rounded to " .. dtype) {
      inputs = { X = tensor({ 0, 0.1, 1 }, dtype), Y = 0.1 },
      expect = { Out = results(holds, { 0, 0.1, 1 }, { 0.1, 0.1, 0.1 }, { 3 }) },
    }
  end
  for _, number in ipairs { 300, -1, 1.5 } do
    raises(("%s does not fit uint8"):format(number)) {
      inputs = { X = tensor({ 10, 44, 200 }, "uint8"), Y = number },
      kind = "InvalidArgument",
      message = ("Y must fit uint8, the dtype of X, got %s"):format(number),
    }
  end
end

local function broadcast_cases(holds)
  for _, row in ipairs(BROADCASTS) do
    local x_shape, y_shape, axis, lined_up = table.unpack(row)
    local x = randint(0, 4, x_shape)
    local y = arange(zeros(y_shape):numel(), "int64"):reshape(y_shape)
    local spread = y:reshape(lined_up) + zeros(x_shape, "int64")
    forward(("%s with %s at axis %d"):format(shape_text(x_shape), shape_text(y_shape), axis)) {
      inputs = { X = x, Y = y },
      attrs = { axis = axis },
      expect = { Out = results(holds, flat(x), flat(spread), x_shape) },
    }
  end
end

local function refusal_cases()
  local function refuses(title, x, y, axis, kind, message)
    raises(title) { inputs = { X = zeros(x), Y = zeros(y) }, attrs = { axis = axis }, kind = kind, message = message }
  end
  refuses("Y lines up at the end", { 2, 3, 4 }, { 3 }, nil, "InvalidArgument", "4 against 3 at axis 2")
  refuses("X does not stretch", { 2, 1 }, { 2, 3 }, -1, "InvalidArgument", "[2, 1] and Y of shape [2, 3]")
  refuses("an empty Y does not stretch", { 2, 1 }, { 0 }, -1, "InvalidArgument", "1 against 0")
  refuses("Y's rank is above X's", { 3 }, { 2, 3 }, -1, "InvalidArgument", "rank of Y must not be above")
  refuses("only 1s hang over", { 2, 3 }, { 3, 2 }, 1, "InvalidArgument", "only 1s of Y may hang over")
  refuses("axis counts for equal shapes", { 2, 3 }, { 2, 3 }, 1, "InvalidArgument", "3 against 2 at axis 1")
  refuses("axis below -1", { 2, 3 }, { 3 }, -2, "OutOfRange", "axis must be in [-1, 1]")
  refuses("axis past the last", { 2, 3 }, { 1 }, 2, "OutOfRange", "X of shape [2, 3], got 2")
  refuses("axis is a list", { 2, 3 }, { 3 }, { 1 }, "InvalidArgument", "attribute axis must be an integer")
  raises "mixed dtypes" {
    inputs = { X = zeros({ 2 }, "float32"), Y = zeros({ 2 }, "float64") },
    kind = "InvalidArgument",
    message = "same dtype, got float32 and float64",
  }
  raises "no Y" { inputs = { X = zeros { 2 } }, kind = "NotFound", message = "input Y is missing" }
  raises "known sizes differ, without data" {
    shapes = { X = { -1, 3 }, Y = { -1, 4 } },
    kind = "InvalidArgument",
    message = "3 against 4 at axis 1",
  }
end

for _, operator in ipairs(OPERATORS) do
  local holds = assert(load(("local x, y = ... return x %s y"):format(operator[2])))
  spec(operator[1])
  value_cases(holds)
  number_cases(holds)
  broadcast_cases(holds)
  refusal_cases()
  infers "checks of unknown sizes wait" {
    shapes = { X = { -1, 3, 4 }, Y = { 5, -1, 1 } },
    expect = { Out = { -1, 3, 4 } },
  }
  infers "an unknown size may hang over" {
    shapes = { X = { 2, 3 }, Y = { 3, -1 } },
    attrs = { axis = 1 },
    expect = { Out = { 2, 3 } },
  }
  golden "9x11 with a row" { inputs = { X = randint(0, 4, { 9, 11 }), Y = randint(0, 4, { 11 }) } }
end

spec "equal"
forward "no hidden tolerance" {
  inputs = { X = tensor({ 3e-9, INF, NAN, 0 }, "float32"), Y = tensor({ 5e-9, INF, NAN, -0.0 }, "float32") },
  expect = { Out = { false, true, false, true } },
}

spec "less_than"
forward "a column by hand" {
  inputs = { X = tensor { { 1, 2, 3 }, { 4, 5, 6 } }, Y = tensor { 2, 6 } },
  attrs = { axis = 0 },
  expect = { Out = { { true, false, false }, { true, true, false } } },
}

local function with_a_row()
  return { X = randint(0, 4, { 64, 200 }):to "float32", Y = randint(0, 4, { 200 }):to "float32" }
end

for _, comparison in ipairs(OPERATORS) do
  spec(comparison[1])
  sweep "generated cases" {}
  timing "64x200 with a row" { inputs = with_a_row, kernel = "tuned" }
  timing "beats the reference" { inputs = with_a_row, kernel = "tuned", against = "reference", limit = 1 }
end
