-- Losses, and an optimizer's step. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local logits = tensor({ { 1, 2, 3 }, { 0, -INF, 4 }, { 0.5, 0.5, -1 } }, "float32")
local target = tensor({ 2, 0, 1 }, "int64")
local p = tensor({ 1, -2, 0.5 }, "float32")
local g = tensor({ 0.25, -3, 0 }, "float32")

spec "cross_entropy"
forward "with a masked class" { inputs = { X = logits, Target = target }, expect = { Out = { 1.7415574 } } }
forward "an ignored class" {
  inputs = { X = logits, Target = target },
  attrs = { ignore_index = 0 },
  expect = { Out = { 0.60326107 } },
}
forward "every row ignored" {
  inputs = { X = logits, Target = tensor({ -100, -100, -100 }, "int64") },
  expect = { Out = { NAN } },
}
forward "a further axis" {
  inputs = { X = tensor({ { { 1, 2 }, { 3, -1 } } }, "float32"), Target = tensor({ { 1, 0 } }, "int64") },
  expect = { Out = { 0.087757681 } },
}
raises "no such class" {
  inputs = { X = logits, Target = tensor({ 0, 3, 1 }, "int64") },
  kind = "OutOfRange",
  message = "Target holds 3",
}
raises "too few targets" {
  shapes = { X = { 3, 4 }, Target = { 2 } },
  kind = "InvalidArgument",
  message = "Target must have shape [3]",
}
golden "random" { inputs = { X = randn({ 4, 7 }, "float32"), Target = randint(0, 7, { 4 }) } }

spec "cross_entropy_grad"
forward "with a masked class" {
  inputs = { X = logits, Target = target, Out = ops.cross_entropy(logits, target), dOut = tensor({ 2 }, "float32") },
  expect = {
    dX = {
      { 0.060020382, 0.16315231, -0.2231727 },
      { -0.65467586, 0, 0.65467586 },
      { 0.29987748, -0.36678919, 0.06691171 },
    },
  },
}
forward "an ignored class" {
  inputs = {
    X = logits,
    Target = target,
    Out = ops.cross_entropy(logits, target, { ignore_index = 0 }),
    dOut = tensor({ 2 }, "float32"),
  },
  attrs = { ignore_index = 0 },
  expect = { dX = { { 0.090030573, 0.24472847, -0.33475904 }, { 0, 0, 0 }, { 0.44981622, -0.55018378, 0.10036756 } } },
}

spec "mse_loss"
forward "values" { inputs = { X = p, Y = g }, expect = { Out = { 0.60416667 } } }
raises "no broadcast" {
  shapes = { X = { 2, 3 }, Y = { 3 } },
  kind = "InvalidArgument",
  message = "Y must have shape [2, 3]",
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32"), Y = randn({ 3, 7 }, "float32") } }

spec "mse_loss_grad"
forward "values" {
  inputs = { X = p, Y = g, Out = ops.mse_loss(p, g), dOut = tensor({ 2 }, "float32") },
  expect = { dX = { 1, 1.3333333, 0.66666667 }, dY = { -1, -1.3333333, -0.66666667 } },
}

spec "adamw"
forward "the first step" {
  inputs = { P = p, G = g, M = tensor({ 0, 0, 0 }, "float32"), V = tensor({ 0, 0, 0 }, "float32") },
  expect = { POut = { 0.99899, -1.99898, 0.499995 }, MOut = { 0.025, -0.3, 0 }, VOut = { 6.25e-05, 0.009, 0 } },
}
forward "a later step" {
  inputs = { P = p, G = g, M = tensor({ 0.5, 1, -0.25 }, "float32"), V = tensor({ 0.125, 4, 1e-06 }, "float32") },
  attrs = { lr = 0.1, beta1 = 0.8, beta2 = 0.95, eps = 0.001, weight_decay = 0.5, step = 7 },
  expect = {
    POut = { 0.86055632, -1.9067406, 9.5960672 },
    MOut = { 0.45, 0.2, -0.2 },
    VOut = { 0.121875, 4.25, 9.5e-07 },
  },
}
raises "step 0" {
  shapes = { P = { 3 }, G = { 3 }, M = { 3 }, V = { 3 } },
  attrs = { step = 0 },
  kind = "InvalidArgument",
  message = "step counts from 1",
}
raises "no decay of the mean" {
  shapes = { P = { 3 }, G = { 3 }, M = { 3 }, V = { 3 } },
  attrs = { beta1 = 1 },
  kind = "InvalidArgument",
  message = "must be in [0, 1)",
}
raises "a short state" {
  shapes = { P = { 3 }, G = { 3 }, M = { 3 }, V = { 2 } },
  kind = "InvalidArgument",
  message = "V must have shape [3]",
}
golden "random" {
  inputs = {
    P = randn({ 3, 7 }, "float32"),
    G = randn({ 3, 7 }, "float32"),
    M = randn({ 3, 7 }, "float32"),
    V = rand({ 3, 7 }, "float32") + 0.1,
  },
  attrs = { step = 3 },
}
