-- Sorting, and the k largest elements. The expected values are PyTorch's, in float64.

local INF, NAN = math.huge, 0 / 0
local x = tensor({ { 3, -1, 4, 2 }, { 0, 7, 5, 6 } }, "float32")
local tied = tensor({ 2, NAN, 1, 2, -INF, 1 }, "float32")

spec "sort"
forward "rows" {
  inputs = { X = x },
  expect = { Out = { { -1, 2, 3, 4 }, { 0, 5, 6, 7 } }, Index = { { 1, 3, 0, 2 }, { 0, 2, 3, 1 } } },
}
forward "columns" {
  inputs = { X = x },
  attrs = { axis = 0 },
  expect = { Out = { { 0, -1, 4, 2 }, { 3, 7, 5, 6 } }, Index = { { 1, 0, 0, 0 }, { 0, 1, 1, 1 } } },
}
forward "ties keep their order" {
  inputs = { X = tied },
  expect = { Out = { -INF, 1, 1, 2, 2, NAN }, Index = { 4, 2, 5, 0, 3, 1 } },
}
forward "descending too" {
  inputs = { X = tied },
  attrs = { descending = true },
  expect = { Out = { NAN, 2, 2, 1, 1, -INF }, Index = { 1, 0, 3, 2, 5, 4 } },
}
raises "no such axis" {
  shapes = { X = { 2 } },
  attrs = { axis = 1 },
  kind = "InvalidArgument",
  message = "axis 1 is out of range",
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") } }

spec "sort_grad"
forward "rows" {
  inputs = {
    X = x,
    Out = ops.sort(x),
    Index = tensor({ { 1, 3, 0, 2 }, { 0, 2, 3, 1 } }, "int64"),
    dOut = tensor({ { 1, -2, 0.5, 3 }, { -1.5, 2, 0.25, 1 } }, "float32"),
  },
  expect = { dX = { { 0.5, 1, 3, -2 }, { -1.5, 1, 2, 0.25 } } },
}

spec "topk"
forward "rows" {
  inputs = { X = x },
  attrs = { k = 2 },
  expect = { Out = { { 4, 3 }, { 7, 6 } }, Index = { { 2, 0 }, { 1, 3 } } },
}
forward "columns" {
  inputs = { X = x },
  attrs = { k = 1, axis = 0 },
  expect = { Out = { { 3, 7, 5, 6 } }, Index = { { 0, 1, 1, 1 } } },
}
forward "ties and NaN" {
  inputs = { X = tied },
  attrs = { k = 4 },
  expect = { Out = { NAN, 2, 2, 1 }, Index = { 1, 3, 0, 2 } },
}
raises "too many" {
  shapes = { X = { 2, 3 } },
  attrs = { k = 4 },
  kind = "InvalidArgument",
  message = "k must be from 0 to the size of axis -1",
}
infers "an unknown size" {
  shapes = { X = { 2, -1 } },
  attrs = { k = 4 },
  expect = { Out = { 2, 4 }, Index = { 2, 4 } },
}
golden "random" { inputs = { X = randn({ 3, 7 }, "float32") }, attrs = { k = 3 } }

spec "topk_grad"
forward "rows" {
  inputs = {
    X = x,
    Out = ops.topk(x, { k = 2 }),
    Index = tensor({ { 2, 0 }, { 1, 3 } }, "int64"),
    dOut = tensor({ { 1, -2 }, { 0.5, 3 } }, "float32"),
  },
  attrs = { k = 2 },
  expect = { dX = { { -2, 0, 1, 0 }, { 0, 0.5, 0, 3 } } },
}
