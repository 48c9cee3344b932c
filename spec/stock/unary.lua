-- Mathematical functions of one tensor. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local x = tensor({ -2.5, -0.5, 0, 0.25, 3 }, "float32")
local positive = tensor({ 0.0625, 0.5, 1, 10 }, "float32")
local special = tensor({ -INF, -1, 0, INF, NAN }, "float32")

spec "abs"
forward "values" { inputs = { X = x }, expect = { Out = { 2.5, 0.5, 0, 0.25, 3 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { INF, 1, 0, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "abs_grad"
forward "values" {
  inputs = { X = x, Out = ops.abs(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  expect = { dX = { -1, 2, 0, 3, -1.5 } },
}

spec "cos"
forward "values" { inputs = { X = x }, expect = { Out = { -0.80114362, 0.87758256, 1, 0.96891242, -0.9899925 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, 0.54030231, 1, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "cos_grad"
forward "values" {
  inputs = { X = x, Out = ops.cos(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  expect = { dX = { 0.59847214, -0.95885108, 0, -0.74221188, 0.21168001 } },
}

spec "erf"
forward "values" { inputs = { X = x }, expect = { Out = { -0.99959305, -0.52049988, 0, 0.27632639, 0.99997791 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { -1, -0.84270079, 0, 1, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "erf_grad"
forward "values" {
  inputs = { X = x, Out = ops.erf(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  expect = { dX = { 0.0021782842, -1.7575652, 0.56418958, 3.1800424, -0.00020887958 } },
}

spec "exp"
forward "values" { inputs = { X = x }, expect = { Out = { 0.082084999, 0.60653066, 1, 1.2840254, 20.085537 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { 0, 0.36787944, 1, INF, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "exp_grad"
forward "values" {
  inputs = { X = x, Out = ops.exp(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  expect = { dX = { 0.082084999, -1.2130613, 0.5, 3.8520763, -30.128305 } },
}

spec "log"
forward "values" { inputs = { X = positive }, expect = { Out = { -2.7725887, -0.69314718, 0, 2.3025851 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, NAN, -INF, INF, NAN } } }
golden "random" { inputs = { X = rand({ 3, 7 }, "float32") + 0.1 } }

spec "log_grad"
forward "values" {
  inputs = { X = positive, Out = ops.log(positive), dOut = tensor({ 1, -2, 0.5, 3 }, "float32") },
  expect = { dX = { 16, -4, 0.5, 0.3 } },
}

spec "rsqrt"
forward "values" { inputs = { X = positive }, expect = { Out = { 4, 1.4142136, 1, 0.31622777 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, NAN, INF, 0, NAN } } }
golden "random" { inputs = { X = rand({ 3, 7 }, "float32") + 0.1 } }

spec "rsqrt_grad"
forward "values" {
  inputs = { X = positive, Out = ops.rsqrt(positive), dOut = tensor({ 1, -2, 0.5, 3 }, "float32") },
  expect = { dX = { -32, 2.8284271, -0.25, -0.047434165 } },
}

spec "sin"
forward "values" { inputs = { X = x }, expect = { Out = { -0.59847214, -0.47942554, 0, 0.24740396, 0.14112001 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, -0.84147098, 0, NAN, NAN } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "sin_grad"
forward "values" {
  inputs = { X = x, Out = ops.sin(x), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  expect = { dX = { -0.80114362, -1.7551651, 0.5, 2.9067373, 1.4849887 } },
}

spec "sqrt"
forward "values" { inputs = { X = positive }, expect = { Out = { 0.25, 0.70710678, 1, 3.1622777 } } }
forward "special values" { inputs = { X = special }, expect = { Out = { NAN, NAN, 0, INF, NAN } } }
golden "random" { inputs = { X = rand({ 3, 7 }, "float32") + 0.1 } }

spec "sqrt_grad"
forward "values" {
  inputs = { X = positive, Out = ops.sqrt(positive), dOut = tensor({ 1, -2, 0.5, 3 }, "float32") },
  expect = { dX = { 2, -1.4142136, 0.25, 0.47434165 } },
}

spec "clamp"
forward "both bounds, which pass a gradient" {
  inputs = { X = x },
  attrs = { min = -0.5, max = 0.25 },
  expect = { Out = { -0.5, -0.5, 0, 0.25, 0.25 } },
}
forward "one bound" { inputs = { X = special }, attrs = { min = 0 }, expect = { Out = { 0, 0, 0, INF, NAN } } }
forward "crossed bounds" { inputs = { X = x }, attrs = { min = 2, max = 1 }, expect = { Out = { 1, 1, 1, 1, 1 } } }
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") }, attrs = { min = -0.3, max = 0.7 } }

spec "clamp_grad"
forward "both bounds, which pass a gradient" {
  inputs = { X = x, Out = ops.clamp(x, { min = -0.5, max = 0.25 }), dOut = tensor({ 1, -2, 0.5, 3, -1.5 }, "float32") },
  attrs = { min = -0.5, max = 0.25 },
  expect = { dX = { 0, -2, 0.5, 3, 0 } },
}
