-- Normalizations. The expected values are PyTorch's, in float64.

local rows = tensor({ { 1, 2, 6 }, { -3, 0.5, 0.5 } }, "float32")
local weight = tensor({ 2, -1, 0.5 }, "float32")
local bias = tensor({ 0, 1, -3 }, "float32")
local tiny = tensor({ { 0.001, -0.002, 0.004 } }, "float32")
local maps =
  tensor({ { { 1, 2 }, { 4, 8 }, { 0, -1 }, { 3, 3 } }, { { 5, -2 }, { 0.5, 1 }, { 2, 2 }, { 7, -4 } } }, "float32")
local channel_weight = tensor({ 2, -1, 0.5, 0 }, "float32")
local channel_bias = tensor({ 0, 1, -3, 2 }, "float32")

spec "layer_norm"
forward "with its statistics" {
  inputs = { X = rows, Weight = weight, Bias = bias },
  expect = {
    Out = { { -1.8516382, 1.4629096, -2.3056357 }, { -2.8284219, 0.29289452, -2.6464473 } },
    Mean = { { 3 }, { -0.66666667 } },
    Rstd = { { 0.46290955 }, { 0.60609041 } },
  },
}
forward "eps under the root" { inputs = { X = tiny }, expect = { Out = { { 0, -0.75000002, 0.75000002 } } } }
raises "a short weight" {
  shapes = { X = { 2, 3 }, Weight = { 2 } },
  kind = "InvalidArgument",
  message = "Weight must have shape [N] with N = 3",
}
golden "random" {
  inputs = { X = randn({ 3, 7 }, "float32"), Weight = randn({ 7 }, "float32"), Bias = randn({ 7 }, "float32") },
}

spec "layer_norm_grad"
forward "with its statistics" {
  inputs = {
    X = rows,
    Weight = weight,
    Bias = bias,
    Out = ops.layer_norm(rows, weight, bias),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = {
    dX = { { -0.077150848, 0.096439862, -0.019289014 }, { 7.0504136e-06, 0.15151908, -0.15152613 } },
    dWeight = { -5.168452, -0.13483912, 2.1085753 },
    dBias = { 4, -3.5, 2.5 },
  },
}

spec "rms_norm"
forward "with its statistic" {
  inputs = { X = rows, Weight = weight },
  expect = {
    Out = { { 0.54100176, -0.54100176, 0.81150264 }, { -3.3717084, -0.2809757, 0.14048785 } },
    Rstd = { { 0.27050088 }, { 0.5619514 } },
  },
}
forward "eps under the root" { inputs = { X = tiny }, expect = { Out = { { 0.35355339, -0.70710679, 1.4142136 } } } }
raises "empty rows" { shapes = { X = { 2, 0 } }, kind = "InvalidArgument", message = "N must be at least 1" }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Weight = randn({ 7 }, "float32") } }

spec "rms_norm_grad"
forward "with its statistic" {
  inputs = {
    X = rows,
    Weight = weight,
    Out = ops.rms_norm(rows, weight),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  expect = {
    dX = { { 0.4915199, 0.44203803, -0.22926597 }, { 0.3992822, 1.3383315, 1.0573558 } },
    dWeight = { -4.7870617, -1.5034671, 1.373454 },
  },
}

spec "group_norm"
forward "two groups" {
  inputs = { X = maps, Weight = channel_weight, Bias = channel_bias },
  attrs = { groups = 2 },
  expect = {
    Out = {
      { { -2.0515092, -1.3055058 }, { 0.90674958, -0.58525707 }, { -3.3500695, -3.630125 }, { 2, 2 } },
      { { 3.0884375, -2.4906754 }, { 1.2490675, 1.0498135 }, { -2.967925, -2.967925 }, { 2, 2 } },
    },
  },
}
forward "no other axes" {
  inputs = { X = rows },
  attrs = { groups = 1 },
  expect = { Out = { { -0.92581911, -0.46290955, 1.3887287 }, { -1.414211, 0.70710548, 0.70710548 } } },
}
raises "unequal groups" {
  shapes = { X = { 2, 4, 3 } },
  attrs = { groups = 3 },
  kind = "InvalidArgument",
  message = "divisor of the 4 channels, got 3",
}
raises "a bias by groups" {
  shapes = { X = { 2, 4, 3 }, Bias = { 2 } },
  attrs = { groups = 2 },
  kind = "InvalidArgument",
  message = "Bias must have shape [C] with C = 4",
}
golden "random" {
  inputs = { X = randn({ 2, 4, 3, 2 }, "float32"), Weight = randn({ 4 }, "float32"), Bias = randn({ 4 }, "float32") },
  attrs = { groups = 2 },
}

spec "group_norm_grad"
forward "two groups" {
  inputs = {
    X = maps,
    Weight = channel_weight,
    Bias = channel_bias,
    Out = ops.group_norm(maps, channel_weight, channel_bias, { groups = 2 }),
    dOut = tensor(
      { { { 1, -2 }, { 0.5, 3 }, { -1.5, 2 }, { 0.25, 1 } }, { { -2, 0.5 }, { 3, -1.5 }, { 2, 0.25 }, { 1, -2 } } },
      "float32"
    ),
  },
  attrs = { groups = 2 },
  expect = {
    dX = {
      {
        { 0.85303915, -1.2373921 },
        { 0.36327113, 0.02108183 },
        { -0.52716321, 0.39537299 },
        { 0.065895113, 0.065895113 },
      },
      {
        { -0.10729228, 0.0093954407 },
        { -0.91468947, 1.0125863 },
        { 0.18413428, -0.040390746 },
        { -0.078405562, -0.065337976 },
      },
    },
    dWeight = { -3.4313551, 4.1299141, -1.3259543, 5.5232937 },
    dBias = { -2.5, 5, 2.75, 0.25 },
  },
}

spec "batch_norm"
forward "maps" {
  inputs = { X = maps, Weight = channel_weight, Bias = channel_bias },
  expect = {
    Out = {
      { { -0.39999968, 0.39999968 }, { 0.79075663, -0.54840094 }, { -3.2886743, -3.6735733 }, { 2, 2 } },
      { { 2.7999978, -2.7999978 }, { 1.9625195, 1.7951248 }, { -2.5188762, -2.5188762 }, { 2, 2 } },
    },
  },
}
forward "no other axes" {
  inputs = { X = rows },
  attrs = { eps = 0.5 },
  expect = { Out = { { 0.94280904, 0.72760688, 0.968496 }, { -0.94280904, -0.72760688, -0.968496 } } },
}
raises "one value in a channel" {
  shapes = { X = { 1, 4, 1 } },
  kind = "InvalidArgument",
  message = "more than one value",
}
raises "no channels" { shapes = { X = { 4 } }, kind = "InvalidArgument", message = "[N, C, ...]" }
golden "random" {
  inputs = { X = randn({ 2, 4, 3, 2 }, "float32"), Weight = randn({ 4 }, "float32"), Bias = randn({ 4 }, "float32") },
}

spec "batch_norm_grad"
forward "maps" {
  inputs = {
    X = maps,
    Weight = channel_weight,
    Bias = channel_bias,
    Out = ops.batch_norm(maps, channel_weight, channel_bias),
    dOut = tensor(
      { { { 1, -2 }, { 0.5, 3 }, { -1.5, 2 }, { 0.25, 1 } }, { { -2, 0.5 }, { 3, -1.5 }, { 2, 0.25 }, { 1, -2 } } },
      "float32"
    ),
  },
  expect = {
    dX = {
      { { 1.1359994, -0.93599951 }, { 0.30459379, -0.18996851 }, { -0.82325639, 0.54883726 }, { 0, 0 } },
      { { 0.047998125, -0.24799796 }, { -0.83198948, 0.71736419 }, { 0.47399622, -0.19957709 }, { 0, 0 } },
    },
    dWeight = { -4.0999967, 3.0549532, 0.33678666, 4.5919378 },
    dBias = { -2.5, 5, 2.75, 0.25 },
  },
}
