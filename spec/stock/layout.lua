-- Operators that only move elements. The expected values are PyTorch's, in float64.

local x = tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32")
local cube = tensor({ { { 1, 2, 3 }, { 4, 5, 6 } } }, "float32")
local column = tensor({ { 7 }, { 8 } }, "float32")

spec "permute"
forward "a rotation of the axes" {
  inputs = { X = cube },
  attrs = { axes = { 2, 0, 1 } },
  expect = { Out = { { { 1, 4 } }, { { 2, 5 } }, { { 3, 6 } } } },
}
forward "negative axes" {
  inputs = { X = x },
  attrs = { axes = { -1, -2 } },
  expect = { Out = { { 1, 4 }, { 2, 5 }, { 3, 6 } } },
}
raises "an axis twice" {
  shapes = { X = { 2, 3 } },
  attrs = { axes = { 1, -1 } },
  kind = "InvalidArgument",
  message = "axis -1 twice",
}
raises "too few" {
  shapes = { X = { 2, 3 } },
  attrs = { axes = { 0 } },
  kind = "InvalidArgument",
  message = "each axis of shape [2, 3]",
}
golden "random" { inputs = { X = randn({ 2, 3, 4 }, "float32") }, attrs = { axes = { 1, 2, 0 } } }

spec "permute_grad"
forward "a rotation of the axes" {
  inputs = {
    X = cube,
    Out = ops.permute(cube, { axes = { 2, 0, 1 } }),
    dOut = tensor({ { { 1, -2 } }, { { 0.5, 3 } }, { { -1.5, 2 } } }, "float32"),
  },
  attrs = { axes = { 2, 0, 1 } },
  expect = { dX = { { { 1, 0.5, -1.5 }, { -2, 3, 2 } } } },
}

spec "pad"
raises "a value that the integers lack" {
  inputs = { X = zeros({ 2 }, "int8") },
  attrs = { before = { 1 }, after = { 0 }, value = 128 },
  message = "value must fit int8",
}
forward "unevenly" {
  inputs = { X = x },
  attrs = { before = { 1, 0 }, after = { 0, 2 }, value = -1.5 },
  expect = { Out = { { -1.5, -1.5, -1.5, -1.5, -1.5 }, { 1, 2, 3, -1.5, -1.5 }, { 4, 5, 6, -1.5, -1.5 } } },
}
forward "a negative count cuts" {
  inputs = { X = x },
  attrs = { before = { 0, -1 }, after = { 0, 1 } },
  expect = { Out = { { 2, 3, 0 }, { 5, 6, 0 } } },
}
raises "too few counts" {
  shapes = { X = { 2, 3 } },
  attrs = { before = { 1 }, after = { 1 } },
  kind = "InvalidArgument",
  message = "a count for each axis",
}
raises "too deep a cut" {
  shapes = { X = { 3 } },
  attrs = { before = { -2 }, after = { -2 } },
  kind = "InvalidArgument",
  message = "cut more than axis 0",
}
infers "an unknown batch" {
  shapes = { X = { -1, 3 } },
  attrs = { before = { 1, 1 }, after = { 0, 2 } },
  expect = { Out = { -1, 6 } },
}
golden "random" {
  inputs = { X = randn({ 2, 3 }, "float32") },
  attrs = { before = { 1, 2 }, after = { 0, 1 }, value = 1.5 },
}

spec "pad_grad"
forward "unevenly" {
  inputs = {
    X = x,
    Out = ops.pad(x, { before = { 1, 0 }, after = { 0, 2 }, value = -1.5 }),
    dOut = tensor({ { 1, -2, 0.5, 3, -1.5 }, { 2, 0.25, 1, -2, 0.5 }, { 3, -1.5, 2, 0.25, 1 } }, "float32"),
  },
  attrs = { before = { 1, 0 }, after = { 0, 2 }, value = -1.5 },
  expect = { dX = { { 2, 0.25, 1 }, { 3, -1.5, 2 } } },
}
forward "a negative count cuts" {
  inputs = {
    X = x,
    Out = ops.pad(x, { before = { 0, -1 }, after = { 0, 1 } }),
    dOut = tensor({ { 1, -2, 0.5 }, { 3, -1.5, 2 } }, "float32"),
  },
  attrs = { before = { 0, -1 }, after = { 0, 1 } },
  expect = { dX = { { 0, 1, -2 }, { 0, 3, -1.5 } } },
}

spec "concat"
forward "columns" {
  inputs = { X = x, Y = column },
  attrs = { axis = -1 },
  expect = { Out = { { 1, 2, 3, 7 }, { 4, 5, 6, 8 } } },
}
forward "rows" {
  inputs = { X = x, Y = tensor({ { 7, 8, 9 } }, "float32") },
  expect = { Out = { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } } },
}
raises "another width" {
  shapes = { X = { 2, 3 }, Y = { 2, 1 } },
  kind = "InvalidArgument",
  message = "may differ only along axis 0",
}
infers "unknown sizes" {
  shapes = { X = { -1, 3, -1 }, Y = { 2, 4, -1 } },
  attrs = { axis = 1 },
  expect = { Out = { 2, 7, -1 } },
}
golden "random" { inputs = { X = randn({ 2, 3 }, "float32"), Y = randn({ 2, 4 }, "float32") }, attrs = { axis = 1 } }

spec "concat_grad"
forward "columns" {
  inputs = {
    X = x,
    Y = column,
    Out = ops.concat(x, column, { axis = -1 }),
    dOut = tensor({ { 1, -2, 0.5, 3 }, { -1.5, 2, 0.25, 1 } }, "float32"),
  },
  attrs = { axis = -1 },
  expect = { dX = { { 1, -2, 0.5 }, { -1.5, 2, 0.25 } }, dY = { { 3 }, { 1 } } },
}
