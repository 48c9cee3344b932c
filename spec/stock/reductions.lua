-- Reductions and running sums. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local x = tensor({ { 1, 5, 5 }, { -2, 0.5, -2 } }, "float32")
local special = tensor({ { -INF, -INF }, { 1, NAN }, { INF, 2 } }, "float32")

spec "sum"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 11, -3.5 } } }
forward "columns, kept" { inputs = { X = x }, attrs = { axis = 0, keep = true }, expect = { Out = { { -1, 5.5, 3 } } } }
forward "special values" { inputs = { X = special }, expect = { Out = { -INF, NAN, INF } } }
forward "an empty axis" { inputs = { X = zeros({ 2, 0 }, "float32") }, expect = { Out = { 0, 0 } } }
raises "no such axis" {
  shapes = { X = { 2, 3 } },
  attrs = { axis = -3 },
  kind = "InvalidArgument",
  message = "axis -3 is out of range",
}
infers "an unknown batch" { shapes = { X = { -1, 3, 4 } }, attrs = { axis = 1 }, expect = { Out = { -1, 4 } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "sum_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.sum(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { 1, 1, 1 }, { -2, -2, -2 } } },
}

spec "mean"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 3.6666667, -1.1666667 } } }
forward "columns, kept" {
  inputs = { X = x },
  attrs = { axis = 0, keep = true },
  expect = { Out = { { -0.5, 2.75, 1.5 } } },
}
forward "special values" { inputs = { X = special }, expect = { Out = { -INF, NAN, INF } } }
forward "an empty axis" { inputs = { X = zeros({ 2, 0 }, "float32") }, expect = { Out = { NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "mean_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.mean(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { 0.33333333, 0.33333333, 0.33333333 }, { -0.66666667, -0.66666667, -0.66666667 } } },
}

spec "var"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 5.3333333, 2.0833333 } } }
forward "columns, kept" {
  inputs = { X = x },
  attrs = { axis = 0, keep = true },
  expect = { Out = { { 4.5, 10.125, 24.5 } } },
}
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, NAN, NAN } } }
forward "of the population" {
  inputs = { X = x },
  attrs = { correction = 0 },
  expect = { Out = { 3.5555556, 1.3888889 } },
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "var_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.var(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { -2.6666667, 1.3333333, 1.3333333 }, { 1.6666667, -3.3333333, 1.6666667 } } },
}

spec "amax"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 5, 0.5 } } }
forward "columns, kept" { inputs = { X = x }, attrs = { axis = 0, keep = true }, expect = { Out = { { 1, 5, 5 } } } }
forward "special values" { inputs = { X = special }, expect = { Out = { -INF, NAN, INF } } }
raises "an empty axis" { shapes = { X = { 2, 0 } }, kind = "InvalidArgument", message = "axis -1 of X is empty" }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "amax_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.amax(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { 0, 0.5, 0.5 }, { 0, -2, 0 } } },
}

spec "amin"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 1, -2 } } }
forward "columns, kept" {
  inputs = { X = x },
  attrs = { axis = 0, keep = true },
  expect = { Out = { { -2, 0.5, -2 } } },
}
forward "special values" { inputs = { X = special }, expect = { Out = { -INF, NAN, 2 } } }
raises "an empty axis" { shapes = { X = { 2, 0 } }, kind = "InvalidArgument", message = "axis -1 of X is empty" }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "amin_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.amin(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { 1, 0, 0 }, { -1, 0, -1 } } },
}

spec "argmax"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 1, 1 } } }
forward "columns, kept" { inputs = { X = x }, attrs = { axis = 0, keep = true }, expect = { Out = { { 0, 0, 0 } } } }
forward "special values" { inputs = { X = special }, expect = { Out = { 0, 1, 0 } } }
raises "an empty axis" { shapes = { X = { 2, 0 } }, kind = "InvalidArgument", message = "axis -1 of X is empty" }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "logsumexp"
forward "rows with ties" { inputs = { X = x }, expect = { Out = { 5.7022633, 0.65200838 } } }
forward "columns, kept" {
  inputs = { X = x },
  attrs = { axis = 0, keep = true },
  expect = { Out = { { 1.0485874, 5.0110477, 5.0009115 } } },
}
forward "special values" { inputs = { X = special }, expect = { Out = { -INF, NAN, INF } } }
forward "an empty axis" { inputs = { X = zeros({ 2, 0 }, "float32") }, expect = { Out = { -INF, -INF } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "logsumexp_grad"
forward "rows with ties" {
  inputs = { X = x, Out = ops.logsumexp(x), dOut = tensor({ 1, -2 }, "float32") },
  expect = { dX = { { 0.0090747148, 0.49546264, 0.49546264 }, { -0.14101892, -1.7179622, -0.14101892 } } },
}

spec "cumsum"
forward "rows" { inputs = { X = x }, expect = { Out = { { 1, 6, 11 }, { -2, -1.5, -3.5 } } } }
forward "special values in columns" {
  inputs = { X = special },
  attrs = { axis = 0 },
  expect = { Out = { { -INF, -INF }, { -INF, NAN }, { NAN, NAN } } },
}
raises "no such axis" {
  shapes = { X = { 2 } },
  attrs = { axis = 1 },
  kind = "InvalidArgument",
  message = "axis 1 is out of range",
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "cumsum_grad"
forward "rows" {
  inputs = { X = x, Out = ops.cumsum(x), dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32") },
  expect = { dX = { { -0.5, -1.5, 0.5 }, { 3.5, 0.5, 2 } } },
}
