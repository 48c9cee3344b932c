-- Softmax and its logarithm. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local x = tensor({ { 1, 2, 3 }, { -1, 0, 0.5 } }, "float32")
local masked = tensor({ { -INF, 1, 2 }, { -INF, -INF, -INF } }, "float32")
local large = tensor({ 1000, 1001, -1000 }, "float32")

spec "softmax"
forward "rows" {
  inputs = { X = x },
  expect = { Out = { { 0.090030573, 0.24472847, 0.66524096 }, { 0.12195165, 0.33149896, 0.54654939 } } },
}
forward "columns" {
  inputs = { X = x },
  attrs = { axis = 0 },
  expect = { Out = { { 0.88079708, 0.88079708, 0.92414182 }, { 0.11920292, 0.11920292, 0.07585818 } } },
}
forward "masks" { inputs = { X = masked }, expect = { Out = { { 0, 0.26894142, 0.73105858 }, { NAN, NAN, NAN } } } }
forward "large values" { inputs = { X = large }, expect = { Out = { 0.26894142, 0.73105858, 0 } } }
raises "no such axis" {
  shapes = { X = { 2, 3 } },
  attrs = { axis = 2 },
  kind = "InvalidArgument",
  message = "axis 2 is out of range for shape [2, 3]",
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "softmax_grad"
forward "rows" {
  inputs = { X = x, Out = ops.softmax(x), dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32") },
  expect = { dX = { { 0.096045146, -0.47310764, 0.37706249 }, { 0.24857341, -0.81605274, 0.56747934 } } },
}

spec "log_softmax"
forward "rows" {
  inputs = { X = x },
  expect = { Out = { { -2.407606, -1.407606, -0.40760596 }, { -2.1041306, -1.1041306, -0.60413061 } } },
}
forward "columns" {
  inputs = { X = x },
  attrs = { axis = 0 },
  expect = { Out = { { -0.12692801, -0.12692801, -0.078889734 }, { -2.126928, -2.126928, -2.5788897 } } },
}
forward "masks" { inputs = { X = masked }, expect = { Out = { { -INF, -1.3132617, -0.31326169 }, { NAN, NAN, NAN } } } }
forward "large values" { inputs = { X = large }, expect = { Out = { -1.3132617, -0.31326169, -2001.3133 } } }
raises "no such axis" {
  shapes = { X = { 2, 3 } },
  attrs = { axis = 2 },
  kind = "InvalidArgument",
  message = "axis 2 is out of range for shape [2, 3]",
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "log_softmax_grad"
forward "rows" {
  inputs = { X = x, Out = ops.log_softmax(x), dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32") },
  expect = { dX = { { 1.0450153, -1.8776358, 0.83262048 }, { 2.5731692, -2.6602464, 0.087077145 } } },
}
