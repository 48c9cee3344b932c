local EXACT = { rtol = 0, atol = 0 }

-- What is wrong, the shapes of X and Y, and the message. Each pair also breaks the later rules that it can.
local BAD_PAIRS = {
  { "the ranks differ", { 3, 1 }, { 3 }, "same rank, got X of shape [3, 1] and Y of shape [3]" },
  { "differing ranks come first", { 3 }, { 2, 4 }, "X and Y must have the same rank" },
  { "rank 1", { 3 }, { 2 }, "must be at least 2, got X of shape [3] and Y of shape [2]" },
  { "rank 0", {}, {}, "the rank of X and Y must be at least 2" },
  { "the widths differ", { 3, 2, 3 }, { 2, 2, 2 }, "got 6 in X of shape [3, 2, 3] and 4 in Y of shape [2, 2, 2]" },
  { "Y has neither 1 row nor N", { 3, 4 }, { 2, 4 }, "Y must have 1 row or as many rows as X" },
  { "X does not stretch", { 1, 4 }, { 3, 4 }, "X of shape [1, 4] and Y of shape [3, 4]" },
  { "Y has no rows", { 3, 4 }, { 0, 4 }, "Y must have 1 row or as many rows as X" },
}

spec "squared_l2_distance"

for _, dtype in ipairs { "float32", "float64" } do
  local x = tensor({ { 1, 2, 3 }, { 4, 6, 8 } }, dtype)
  forward("by hand in " .. dtype) {
    inputs = { X = x, Y = tensor({ { 0, 4, 3 }, { 1, 2, 20 } }, dtype) },
    expect = { Out = { { 5 }, { 169 } }, sub_result = { { 1, -2, 0 }, { 3, 4, -12 } } },
    tolerance = EXACT,
  }
  forward("one row of Y serves all in " .. dtype) {
    inputs = { X = x, Y = tensor({ { 1, 1, 1 } }, dtype) },
    expect = { Out = { { 5 }, { 83 } }, sub_result = { { 0, 1, 2 }, { 3, 5, 7 } } },
    tolerance = EXACT,
  }
  forward("the sum of the first 5000 squares in " .. dtype) {
    inputs = { X = arange(5001, dtype):reshape { 1, 5001 }, Y = zeros({ 1, 5001 }, dtype) },
    expect = { Out = { { 5000 * 5001 * 10001 / 6 } } },
  }
  gradient("a row of Y for each in " .. dtype) { inputs = { X = randn({ 3, 5 }, dtype), Y = randn({ 3, 5 }, dtype) } }
  gradient("one row of Y in " .. dtype) { inputs = { X = randn({ 4, 2, 3 }, dtype), Y = randn({ 1, 3, 2 }, dtype) } }
  golden("6x20 in " .. dtype) { inputs = { X = randn({ 6, 20 }, dtype), Y = randn({ 6, 20 }, dtype) } }
end

forward "nearby rows do not cancel" {
  inputs = { X = tensor({ { 30000, 40000 } }, "float32"), Y = tensor({ { 30001, 40002 } }, "float32") },
  expect = { Out = { { 5 } } },
  tolerance = EXACT,
}
forward "rows need only equally many elements" {
  inputs = { X = full({ 2, 3, 4 }, 3), Y = ones { 2, 4, 3 } },
  expect = { Out = { { 48 }, { 48 } }, sub_result = full({ 2, 12 }, 2) },
}
forward "only Out has X's LoD" {
  inputs = { X = tensor({ { 1 }, { 4 }, { 9 } }):with_lengths { { 2, 1 } }, Y = tensor { { 1 } } },
  expect = {
    Out = tensor({ { 0 }, { 9 }, { 64 } }):with_lengths { { 2, 1 } },
    sub_result = tensor { { 0 }, { 3 }, { 8 } },
  },
}
forward "NaN and infinity stay in their rows" {
  inputs = { X = tensor { { 1, 2, 0, 0, 0 }, { 0 / 0, 0, 0, 0, 0 }, { 0, 0, 0, 0, -math.huge } }, Y = zeros { 1, 5 } },
  expect = { Out = { { 5 }, { 0 / 0 }, { math.huge } } },
}
forward "no rows" {
  inputs = { X = zeros { 0, 3 }, Y = ones { 1, 3 } },
  expect = { Out = zeros { 0, 1 }, sub_result = zeros { 0, 3 } },
}
forward "empty rows" {
  inputs = { X = zeros { 2, 0 }, Y = zeros { 2, 0 } },
  expect = { Out = { { 0 }, { 0 } }, sub_result = zeros { 2, 0 } },
}

gradient "Y alone" { inputs = { X = randn { 40, 7 }, Y = randn { 1, 7 } }, wrt = { "Y" } }

for _, pair in ipairs(BAD_PAIRS) do
  raises(pair[1]) { inputs = { X = zeros(pair[2]), Y = zeros(pair[3]) }, kind = "InvalidArgument", message = pair[4] }
end
raises "integers" {
  inputs = { X = zeros({ 2, 3 }, "int32"), Y = zeros({ 2, 3 }, "int32") },
  kind = "Unimplemented",
  message = "dtype int32 of X is not supported",
}
raises "mixed dtypes" {
  inputs = { X = zeros({ 2, 3 }, "float32"), Y = zeros { 2, 3 } },
  kind = "InvalidArgument",
  message = "same dtype, got float32 and float64",
}
raises "no Y" { inputs = { X = zeros { 2, 3 } }, kind = "NotFound", message = "input Y is missing" }
raises "the widths differ, without data" {
  shapes = { X = { -1, 3 }, Y = { -1, 4 } },
  kind = "InvalidArgument",
  message = "got 3 in X of shape [-1, 3] and 4 in Y",
}

infers "unknown rows" {
  shapes = { X = { -1, 3, 4 }, Y = { 5, 4, 3 } },
  expect = { Out = { -1, 1 }, sub_result = { -1, 12 } },
}
infers "an unknown factor" {
  shapes = { X = { 2, -1, 4 }, Y = { -1, 5, 3 } },
  expect = { Out = { 2, 1 }, sub_result = { 2, -1 } },
}

spec "squared_l2_distance_grad"

-- X and Y hold NaN, because only their shapes may be read.
local function gradient_inputs(x_shape, y_shape, dtype)
  return {
    X = full(x_shape, 0 / 0, dtype),
    Y = full(y_shape, 0 / 0, dtype),
    sub_result = tensor({ { 1, -2 }, { 3, 4 }, { 0, 5 } }, dtype),
    dOut = tensor({ { 0.5 }, { -1 }, { 2 } }, dtype),
  }
end

local function inputs_with(changes)
  local inputs = gradient_inputs({ 3, 2 }, { 3, 2 })
  for name, value in pairs(changes) do
    inputs[name] = value or nil
  end
  return inputs
end

local D_X, SUMMED_D_Y = { { 1, -2 }, { -6, -8 }, { 0, 20 } }, { { 5, -10 } }

for _, dtype in ipairs { "float32", "float64" } do
  forward("by hand in " .. dtype) {
    inputs = gradient_inputs({ 3, 2 }, { 3, 2 }, dtype),
    expect = { dX = D_X, dY = { { -1, 2 }, { 6, 8 }, { 0, -20 } } },
    tolerance = EXACT,
  }
  forward("one row of Y gets the sum in " .. dtype) {
    inputs = gradient_inputs({ 3, 2 }, { 1, 2 }, dtype),
    expect = { dX = D_X, dY = SUMMED_D_Y },
    tolerance = EXACT,
  }
end
forward "each gradient has its input's shape" {
  inputs = gradient_inputs({ 3, 2, 1 }, { 1, 1, 2 }),
  expect = { dX = tensor(D_X):reshape { 3, 2, 1 }, dY = { SUMMED_D_Y } },
}
forward "the sum of no rows is zero" {
  inputs = { X = zeros { 0, 2 }, Y = ones { 1, 2 }, sub_result = zeros { 0, 2 }, dOut = zeros { 0, 1 } },
  expect = { dX = zeros { 0, 2 }, dY = { { 0, 0 } } },
}
forward "a huge dOut alone does not overflow" {
  inputs = { X = zeros { 1, 1 }, Y = zeros { 1, 1 }, sub_result = tensor { { 0.25 } }, dOut = tensor { { 2 ^ 1023 } } },
  expect = { dX = { { 2 ^ 1022 } }, dY = { { -2 ^ 1022 } } },
}

for _, output in ipairs { { "dX", D_X }, { "dY", SUMMED_D_Y } } do
  local name, expected = table.unpack(output)
  test(name .. " alone")(function(kernel)
    local call = inputs_with { Y = zeros { 1, 2 }, outputs = { name }, kernel = kernel }
    local results = { ops.squared_l2_distance_grad(call) }
    assert(#results == 1 and allclose(results[1], tensor(expected), EXACT))
  end)
end

local function refuses(title, changes, kind, message)
  raises(title) { inputs = inputs_with(changes), kind = kind, message = message }
end
for _, pair in ipairs(BAD_PAIRS) do
  refuses(pair[1], { X = zeros(pair[2]), Y = zeros(pair[3]) }, "InvalidArgument", pair[4])
end
refuses("dOut of rank 1", { dOut = ones { 3 } }, "InvalidArgument", "dOut must have shape [3, 1]")
refuses("dOut of one row", { dOut = ones { 1, 1 } }, "InvalidArgument", "X of shape [3, 2], got shape [1, 1]")
refuses("sub_result transposed", { sub_result = ones { 2, 3 } }, "InvalidArgument", "sub_result must have shape [3, 2]")
refuses("dOut of another dtype", { dOut = ones({ 3, 1 }, "float32") }, "InvalidArgument", "X and dOut must have")
refuses("no dOut", { dOut = false }, "NotFound", "input dOut is missing")
raises "known rows differ, without data" {
  shapes = { X = { -1, 2 }, Y = { 1, 2 }, sub_result = { 3, 2 }, dOut = { 4, 1 } },
  kind = "InvalidArgument",
  message = "dOut must have shape [3, 1]",
}

infers "unknown rows" {
  shapes = { X = { -1, 3, 4 }, Y = { 1, 4, 3 }, sub_result = { -1, 12 }, dOut = { -1, 1 } },
  expect = { dX = { -1, 3, 4 }, dY = { 1, 4, 3 } },
}

golden "6x20 with one row of Y" {
  inputs = { X = zeros { 6, 20 }, Y = zeros { 1, 20 }, sub_result = randn { 6, 20 }, dOut = randn { 6, 1 } },
}

spec "squared_l2_distance"
sweep "generated cases" {}

local function rows_of_200()
  return { X = randn({ 64, 200 }, "float32"), Y = randn({ 64, 200 }, "float32") }
end
timing "64 rows of 200" { inputs = rows_of_200, kernel = "tuned" }
timing "beats the reference" { inputs = rows_of_200, kernel = "tuned", against = "reference", limit = 1 }

spec "squared_l2_distance_grad"
local function one_row_of_y()
  local x, y = randn({ 64, 200 }, "float32"), randn({ 1, 200 }, "float32")
  return { X = x, Y = y, sub_result = x - y, dOut = randn({ 64, 1 }, "float32") }
end
timing "64 rows of 200, one row of Y" { inputs = one_row_of_y, kernel = "tuned" }
timing "beats the reference" { inputs = one_row_of_y, kernel = "tuned", against = "reference", limit = 1 }
