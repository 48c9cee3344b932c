local function image(rows)
  return tensor { { rows } }
end

local X, ROW = image { { 0, 4 }, { 8, 12 } }, image { { 10, 20, 30, 40, 50 } }

spec "resize"

forward "nearest, up" {
  inputs = { X = X },
  attrs = { size = { 3, 4 } },
  expect = { Out = image { { 0, 0, 4, 4 }, { 0, 0, 4, 4 }, { 8, 8, 12, 12 } } },
}
forward "nearest rounds down" {
  inputs = { X = ROW },
  attrs = { size = { 1, 3 } },
  expect = { Out = image { { 10, 20, 40 } } },
}
forward "bilinear, up" {
  inputs = { X = X },
  attrs = { size = { 3, 4 }, mode = "bilinear" },
  expect = { Out = image { { 0, 1, 3, 4 }, { 4, 5, 7, 8 }, { 8, 9, 11, 12 } } },
}
forward "bilinear, down" {
  inputs = { X = ROW },
  attrs = { size = { 1, 2 }, mode = "bilinear" },
  expect = { Out = image { { 17.5, 42.5 } } },
}
forward "aligned corners" {
  inputs = { X = X },
  attrs = { size = { 1, 5 }, mode = "bilinear", align_corners = true },
  expect = { Out = image { { 0, 1, 2, 3, 4 } } },
}
infers "an unknown size" {
  shapes = { X = { 2, 3, -1, -1 } },
  attrs = { size = { 7, 9 } },
  expect = { Out = { 2, 3, 7, 9 } },
}
raises "bicubic" { inputs = { X = X }, attrs = { size = { 1, 1 }, mode = "bicubic" }, message = 'got "bicubic"' }
raises "nearest corners" { inputs = { X = X }, attrs = { size = { 1, 1 }, align_corners = true }, message = "bilinear" }
raises "no result" { inputs = { X = X }, attrs = { size = { 0, 1 } }, message = "size must be at least 1" }
raises "no pixels" { shapes = { X = { 1, 1, 0, 1 } }, attrs = { size = { 1, 1 } }, message = "H must be at least 1" }
golden "random" {
  inputs = { X = randn({ 1, 2, 3, 5 }, "float32") },
  attrs = { size = { 5, 3 }, mode = "bilinear" },
}

spec "resize_grad"

forward "bilinear, down" {
  inputs = { X = ROW, Out = image { { 17.5, 42.5 } }, dOut = image { { 4, 8 } } },
  attrs = { size = { 1, 2 }, mode = "bilinear" },
  expect = { dX = image { { 1, 3, 0, 6, 2 } } },
}
