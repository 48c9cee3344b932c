-- Functions of two tensors. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local column = tensor({ { 0.5 }, { 3 } }, "float32")
local row = tensor({ -2, 0.5, 4 }, "float32")
local special_x = tensor({ 0, -2, INF, NAN, 1 }, "float32")
local special_y = tensor({ 0, 3, INF, 0, NAN }, "float32")

spec "add"
forward "both broadcast" { inputs = { X = column, Y = row }, expect = { Out = { { -1.5, 1, 4.5 }, { 1, 3.5, 7 } } } }
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 0, 1, INF, NAN, NAN } } }
raises "no broadcast" {
  shapes = { X = { 2, 3 }, Y = { 2 } },
  kind = "InvalidArgument",
  message = "[2, 3] and Y of shape [2]",
}
infers "unknown sizes" { shapes = { X = { -1, 1, 3 }, Y = { 4, -1 } }, expect = { Out = { -1, 4, 3 } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "add_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.add(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -0.5 }, { 3.5 } }, dY = { 4, -3.5, 2.5 } },
}

spec "sub"
forward "both broadcast" { inputs = { X = column, Y = row }, expect = { Out = { { 2.5, 0, -3.5 }, { 5, 2.5, -1 } } } }
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 0, -5, NAN, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "sub_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.sub(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -0.5 }, { 3.5 } }, dY = { -4, 3.5, -2.5 } },
}

spec "mul"
forward "both broadcast" { inputs = { X = column, Y = row }, expect = { Out = { { -1, 0.25, 2 }, { -6, 1.5, 12 } } } }
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 0, -6, INF, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "mul_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.mul(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -1 }, { 1.25 } }, dY = { 9.5, -5.5, 6.25 } },
}

spec "div"
forward "both broadcast" {
  inputs = { X = column, Y = row },
  expect = { Out = { { -0.25, 1, 0.125 }, { -1.5, 6, 0.75 } } },
}
forward "special values" {
  inputs = { X = special_x, Y = special_y },
  expect = { Out = { NAN, -0.66666667, NAN, NAN, NAN } },
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "div_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.div(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -4.375 }, { -4 } }, dY = { -2.375, 22, -0.390625 } },
}

spec "pow"
forward "both broadcast" {
  inputs = { X = column, Y = row },
  expect = { Out = { { 4, 0.70710678, 0.0625 }, { 0.11111111, 1.7320508, 81 } } },
}
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 1, -8, INF, 1, 1 } } }
golden "random" { inputs = { X = rand({ 3, 7 }, "float32") + 0.1, Y = randn({ 7 }, "float32") } }

spec "pow_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.pow(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -17.164214 }, { 215.34477 } }, dY = { -2.4063846, -1.8740203, 177.95353 } },
}

spec "maximum"
forward "both broadcast" { inputs = { X = column, Y = row }, expect = { Out = { { 0.5, 0.5, 4 }, { 3, 3, 4 } } } }
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 0, 3, INF, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "maximum_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.maximum(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { 0 }, { 1.5 } }, dY = { 0, -1, 2.5 } },
}

spec "minimum"
forward "both broadcast" { inputs = { X = column, Y = row }, expect = { Out = { { -2, 0.5, 0.5 }, { -2, 0.5, 3 } } } }
forward "special values" { inputs = { X = special_x, Y = special_y }, expect = { Out = { 0, -2, INF, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "minimum_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.minimum(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -0.5 }, { 2 } }, dY = { 4, -2.5, 0 } },
}

spec "swiglu"
forward "both broadcast" {
  inputs = { X = column, Y = row },
  expect = { Out = { { -0.62245933, 0.15561483, 1.2449187 }, { -5.7154448, 1.4288612, 11.43089 } } },
}
forward "special values" {
  inputs = { X = special_x, Y = special_y },
  expect = { Out = { 0, -0.71521753, INF, NAN, NAN } },
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 7 }, "float32") } }

spec "swiglu_grad"
forward "both broadcast" {
  inputs = {
    X = column,
    Y = row,
    Out = ops.swiglu(column, row),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = { dX = { { -0.73996119 }, { 1.3601301 } }, dY = { 8.8843968, -4.9090429, 5.8710596 } },
}
