-- Activation functions. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local x = tensor({ -4, -1, 0, 0.5, 2, 25 }, "float32")
local extreme = tensor({ -10000, 10000, INF, NAN }, "float32")

spec "relu"
forward "values" { inputs = { X = x }, expect = { Out = { 0, 0, 0, 0.5, 2, 25 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "relu_grad"
forward "values" {
  inputs = { X = x, Out = ops.relu(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0, 0, 0, 3, -1.5, 2 } },
}

spec "leaky_relu"
forward "values" { inputs = { X = x }, expect = { Out = { -0.04, -0.01, 0, 0.5, 2, 25 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { -100, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "leaky_relu_grad"
forward "values" {
  inputs = { X = x, Out = ops.leaky_relu(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0.01, -0.02, 0.005, 3, -1.5, 2 } },
}

spec "elu"
forward "values" {
  inputs = { X = x },
  attrs = { alpha = 0.5 },
  expect = { Out = { -0.49084218, -0.31606028, 0, 0.5, 2, 25 } },
}
forward "extremes" { inputs = { X = extreme }, attrs = { alpha = 0.5 }, expect = { Out = { -0.5, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "elu_grad"
forward "values" {
  inputs = { X = x, Out = ops.elu(x, { alpha = 0.5 }), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  attrs = { alpha = 0.5 },
  expect = { dX = { 0.0091578194, -0.36787944, 0.25, 3, -1.5, 2 } },
}

spec "sigmoid"
forward "values" { inputs = { X = x }, expect = { Out = { 0.01798621, 0.26894142, 0.5, 0.62245933, 0.88079708, 1 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 1, 1, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "sigmoid_grad"
forward "values" {
  inputs = { X = x, Out = ops.sigmoid(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0.017662706, -0.39322387, 0.125, 0.70501114, -0.15749038, 2.7776004e-11 } },
}

spec "tanh"
forward "values" { inputs = { X = x }, expect = { Out = { -0.9993293, -0.76159416, 0, 0.46211716, 0.96402758, 1 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { -1, 1, 1, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "tanh_grad"
forward "values" {
  inputs = { X = x, Out = ops.tanh(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0.0013409507, -0.83994868, 0.5, 2.3593432, -0.10597624, 0 } },
}

spec "softplus"
forward "values" {
  inputs = { X = x },
  expect = { Out = { 0.018149928, 0.31326169, 0.69314718, 0.97407698, 2.126928, 25 } },
}
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "softplus_grad"
forward "values" {
  inputs = { X = x, Out = ops.softplus(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0.01798621, -0.53788284, 0.25, 1.867378, -1.3211956, 2 } },
}

spec "silu"
forward "values" { inputs = { X = x }, expect = { Out = { -0.07194484, -0.26894142, 0, 0.31122967, 1.7615942, 25 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "silu_grad"
forward "values" {
  inputs = { X = x, Out = ops.silu(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { -0.052664615, -0.14465898, 0.25, 2.2198836, -1.6361764, 2 } },
}

spec "mish"
forward "values" { inputs = { X = x }, expect = { Out = { -0.072591741, -0.30340146, 0, 0.37524521, 1.943959, 25 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "mish_grad"
forward "values" {
  inputs = { X = x, Out = ops.mish(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { -0.05377321, -0.11843351, 0.3, 2.6592731, -1.6039769, 2 } },
}

spec "hardswish"
forward "values" { inputs = { X = x }, expect = { Out = { 0, -0.33333333, 0, 0.29166667, 1.6666667, 25 } } }
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "hardswish_grad"
forward "values" {
  inputs = { X = x, Out = ops.hardswish(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { 0, -0.33333333, 0.25, 2, -1.75, 2 } },
}

spec "gelu"
forward "values" {
  inputs = { X = x },
  expect = { Out = { -0.00012668497, -0.15865525, 0, 0.34573123, 1.9544997, 25 } },
}
forward "extremes" { inputs = { X = extreme }, expect = { Out = { 0, 10000, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }
forward "by tanh" {
  inputs = { X = x },
  attrs = { approximate = "tanh" },
  expect = { Out = { -7.0245948e-05, -0.15880801, 0, 0.34571401, 1.9545977, 25 } },
}
raises "an unknown form" {
  shapes = { X = { 2 } },
  attrs = { approximate = "quick" },
  kind = "InvalidArgument",
  message = "approximate must be",
}

spec "gelu_grad"
forward "values" {
  inputs = { X = x, Out = ops.gelu(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  expect = { dX = { -0.00050364966, 0.16663094, 0.25, 2.6024854, -1.6278477, 2 } },
}
forward "by tanh" {
  inputs = { X = x, Out = ops.gelu(x, { approximate = "tanh" }), dOut = tensor({ 1, -2, 0.5, 3, -1.5, 2 }, "float32") },
  attrs = { approximate = "tanh" },
  expect = { dX = { -0.0003351232, 0.16592817, 0.25, 2.6021097, -1.6291489, 2 } },
}
