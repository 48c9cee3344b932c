local INFINITY, NAN = math.huge, 0 / 0

local function image(rows)
  return tensor { { rows } }
end

local X = image { { 1, 5, 2 }, { 5, 3, 9 }, { -4, 7, -6 } }

spec "max_pool2d"

forward "the first of a tie" {
  inputs = { X = X },
  attrs = { size = { 2, 2 }, stride = { 1, 1 } },
  expect = { Out = image { { 5, 9 }, { 7, 9 } }, Index = { { { { 1, 5 }, { 7, 5 } } } } },
}
forward "ceil mode, and the stride is the size" {
  inputs = { X = X },
  attrs = { size = { 2, 2 }, ceil_mode = true },
  expect = { Out = image { { 5, 9 }, { 7, -6 } }, Index = { { { { 1, 5 }, { 7, 8 } } } } },
}
forward "dilation" {
  inputs = { X = X },
  attrs = { size = { 2, 2 }, dilation = { 2, 2 } },
  expect = { Out = image { { 2 } } },
}
forward "padding never wins" {
  inputs = { X = image { { -INFINITY, -3 } } },
  attrs = { size = { 1, 2 }, padding = { 0, 1 } },
  expect = { Out = image { { -INFINITY, -3 } }, Index = { { { { 0, 1 } } } } },
}
forward "nor over the least integer" {
  inputs = { X = image({ { -128, -3 } }):to "int8" },
  attrs = { size = { 1, 2 }, padding = { 0, 1 } },
  expect = { Out = { { { { -128, -3 } } } }, Index = { { { { 0, 1 } } } } },
}
forward "the last NaN" {
  inputs = { X = image { { NAN, INFINITY, NAN, 1 } } },
  attrs = { size = { 1, 4 } },
  expect = { Out = image { { NAN } }, Index = { { { { 2 } } } } },
}
infers "no window starts in the padding" {
  shapes = { X = { -1, 2, 3, 4 } },
  attrs = { size = { 2, 3 }, stride = { 2, 2 }, padding = { 1, 1 }, ceil_mode = true },
  expect = { Out = { -1, 2, 2, 3 }, Index = { -1, 2, 2, 3 } },
}
raises "a large window" { inputs = { X = X }, attrs = { size = { 3, 4 } }, message = "axis 3 of X must be at least 4" }
raises "too much padding" {
  inputs = { X = X },
  attrs = { size = { 3, 3 }, padding = { 2, 1 } },
  message = "at most half",
}
golden "random" {
  inputs = { X = randn({ 1, 2, 6, 7 }, "float32") },
  attrs = { size = { 3, 3 }, stride = { 2, 2 }, padding = { 1, 1 }, ceil_mode = true },
}

spec "max_pool2d_grad"

forward "adds where windows overlap" {
  inputs = { X = X, Out = image { { 5, 9 }, { 7, 9 } }, dOut = image { { 1, 10 }, { 100, 1000 } } },
  attrs = { size = { 2, 2 }, stride = { 1, 1 } },
  expect = { dX = image { { 0, 1, 0 }, { 0, 0, 1010 }, { 0, 100, 0 } } },
}

spec "avg_pool2d"

local ROW = image { { 3, 6, 9, 12 } }

forward "2x2" {
  inputs = { X = X },
  attrs = { size = { 2, 2 }, stride = { 1, 1 } },
  expect = { Out = image { { 3.5, 4.75 }, { 2.75, 3.25 } } },
}
forward "padding counts, and the overhang does not" {
  inputs = { X = ROW },
  attrs = { size = { 1, 3 }, stride = { 1, 2 }, padding = { 0, 1 }, ceil_mode = true },
  expect = { Out = image { { 3, 9, 6 } } },
}
forward "neither counts" {
  inputs = { X = ROW },
  attrs = { size = { 1, 3 }, stride = { 1, 2 }, padding = { 0, 1 }, ceil_mode = true, count_include_pad = false },
  expect = { Out = image { { 4.5, 9, 12 } } },
}
raises "an empty window" { inputs = { X = X }, attrs = { size = { 0, 1 } }, message = "size must be at least 1" }
raises "no batch" { shapes = { X = { 1, 3, 3 } }, attrs = { size = { 1, 1 } }, message = "shape [N, C, H, W]" }
golden "random" {
  inputs = { X = randn({ 1, 2, 6, 7 }, "float32") },
  attrs = { size = { 3, 3 }, stride = { 2, 2 }, padding = { 1, 1 }, ceil_mode = true },
}
