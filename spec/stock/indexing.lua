-- Picking elements by index, and adding them there. The expected values are PyTorch's, in float64.

local x = tensor({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, "float32")
local index = tensor({ { 2, 0 }, { 2, 1 } }, "int64")
local source = tensor({ { 10, 20 }, { 30, 40 } }, "float32")

spec "embedding"
forward "a repeated index" {
  inputs = { Weight = x, Index = index },
  expect = { Out = { { { 5, 6 }, { 1, 2 } }, { { 5, 6 }, { 3, 4 } } } },
}
forward "a padding row" {
  inputs = { Weight = x, Index = index },
  attrs = { padding_idx = 0 },
  expect = { Out = { { { 5, 6 }, { 1, 2 } }, { { 5, 6 }, { 3, 4 } } } },
}
raises "past the table" {
  inputs = { Weight = x, Index = tensor({ 3 }, "int64") },
  kind = "OutOfRange",
  message = "Index holds 3, which is outside [0, 3)",
}
raises "padding past the table" {
  shapes = { Weight = { 3, 2 }, Index = { 1 } },
  attrs = { padding_idx = 3 },
  kind = "InvalidArgument",
  message = "padding_idx must be",
}
golden "random" { inputs = { Weight = randn({ 5, 3 }, "float32"), Index = randint(0, 5, { 2, 4 }) } }

spec "embedding_grad"
forward "a repeated index" {
  inputs = {
    Weight = x,
    Index = index,
    Out = ops.embedding(x, index),
    dOut = tensor({ { { 1, -2 }, { 0.5, 3 } }, { { -1.5, 2 }, { 0.25, 1 } } }, "float32"),
  },
  expect = { dWeight = { { 0.5, 3 }, { 0.25, 1 }, { -0.5, 0 } } },
}
forward "a padding row" {
  inputs = {
    Weight = x,
    Index = index,
    Out = ops.embedding(x, index, { padding_idx = 0 }),
    dOut = tensor({ { { 1, -2 }, { 0.5, 3 } }, { { -1.5, 2 }, { 0.25, 1 } } }, "float32"),
  },
  attrs = { padding_idx = 0 },
  expect = { dWeight = { { 0, 0 }, { 0.25, 1 }, { -0.5, 0 } } },
}

spec "gather"
forward "a repeated index" {
  inputs = { X = x, Index = index },
  attrs = { axis = 0 },
  expect = { Out = { { 5, 2 }, { 5, 4 } } },
}
forward "fewer rows, and longer ones" {
  inputs = { X = x, Index = tensor({ { 1, 1, 0 } }, "int64") },
  attrs = { axis = -1 },
  expect = { Out = { { 2, 2, 1 } } },
}
raises "a negative index" {
  inputs = { X = x, Index = tensor({ { -1 } }, "int64") },
  attrs = { axis = 0 },
  kind = "OutOfRange",
  message = "Index holds -1",
}
raises "another rank" {
  shapes = { X = { 3, 2 }, Index = { 2 } },
  attrs = { axis = 0 },
  kind = "InvalidArgument",
  message = "must have the rank of X",
}
raises "too wide" {
  shapes = { X = { 3, 2 }, Index = { 1, 3 } },
  attrs = { axis = 0 },
  kind = "InvalidArgument",
  message = "longer than X, of shape [3, 2], along axis 1",
}
golden "random" { inputs = { X = randn({ 3, 5 }, "float32"), Index = randint(0, 5, { 3, 4 }) }, attrs = { axis = 1 } }

spec "gather_grad"
forward "a repeated index" {
  inputs = {
    X = x,
    Index = index,
    Out = ops.gather(x, index, { axis = 0 }),
    dOut = tensor({ { 1, -2 }, { 0.5, 3 } }, "float32"),
  },
  attrs = { axis = 0 },
  expect = { dX = { { 0, -2 }, { 0, 3 }, { 1.5, 0 } } },
}

spec "scatter_add"
forward "a repeated index" {
  inputs = { X = x, Index = index, Source = source },
  attrs = { axis = 0 },
  expect = { Out = { { 1, 22 }, { 3, 44 }, { 45, 6 } } },
}
forward "a larger source" {
  inputs = { X = x, Index = tensor({ { 1 } }, "int64"), Source = source },
  attrs = { axis = 1 },
  expect = { Out = { { 1, 12 }, { 3, 4 }, { 5, 6 } } },
}
raises "past the axis" {
  inputs = { X = x, Index = index, Source = source },
  attrs = { axis = 1 },
  kind = "OutOfRange",
  message = "Index holds 2",
}
raises "a short source" {
  shapes = { X = { 3, 2 }, Index = { 2, 2 }, Source = { 1, 2 } },
  attrs = { axis = 0 },
  kind = "InvalidArgument",
  message = "longer than Source",
}
golden "random" {
  inputs = { X = randn({ 3, 5 }, "float32"), Index = randint(0, 5, { 3, 4 }), Source = randn({ 3, 4 }, "float32") },
  attrs = { axis = 1 },
}

spec "scatter_add_grad"
forward "a repeated index" {
  inputs = {
    X = x,
    Index = index,
    Source = source,
    Out = ops.scatter_add(x, index, source, { axis = 0 }),
    dOut = tensor({ { 1, -2 }, { 0.5, 3 }, { -1.5, 2 } }, "float32"),
  },
  attrs = { axis = 0 },
  expect = { dX = { { 1, -2 }, { 0.5, 3 }, { -1.5, 2 } }, dSource = { { -1.5, -2 }, { -1.5, 3 } } },
}
