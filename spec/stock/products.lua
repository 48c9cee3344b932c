local A, B = tensor { { 1, 2, 3 }, { 4, 5, 6 } }, tensor { { 7, 8 }, { 9, 10 }, { 11, 12 } }

spec "matmul"

forward "2x3 by 3x2" { inputs = { A = A, B = B }, expect = { Out = { { 58, 64 }, { 139, 154 } } } }
forward "a row" { inputs = { A = tensor { 1, 0, -1 }, B = B }, expect = { Out = { -4, -4 } } }
forward "a column" { inputs = { A = A, B = tensor { 1, 0, -1 } }, expect = { Out = { -2, -2 } } }
forward "two vectors" { inputs = { A = tensor { 1, 2 }, B = tensor { 3, 4 } }, expect = { Out = tensor(11) } }
forward "a stack by one matrix" {
  inputs = { A = A:reshape { 2, 1, 3 }, B = B },
  expect = { Out = { { { 58, 64 } }, { { 139, 154 } } } },
}
forward "no terms" { inputs = { A = zeros { 2, 0 }, B = zeros { 0, 1 } }, expect = { Out = { { 0 }, { 0 } } } }
forward "0 times infinity" {
  inputs = { A = tensor { { 0, 1 }, { 1, 1 } }, B = tensor { math.huge, 1 } },
  expect = { Out = { 0 / 0, math.huge } },
}
infers "broadcast" { shapes = { A = { 5, 1, 2, -1 }, B = { -1, 3, 4 } }, expect = { Out = { 5, -1, 2, 4 } } }
raises "the inner sizes differ" { inputs = { A = A, B = A }, message = "A has 3 columns, and B has 2 rows" }
raises "a scalar" { shapes = { A = {}, B = { 1 } }, message = "rank 1 or more" }
raises "batches differ" { shapes = { A = { 2, 1, 1 }, B = { 3, 1, 1 } }, message = "must broadcast" }
golden "random" { inputs = { A = randn({ 2, 3, 5 }, "float32"), B = randn({ 5, 4 }, "float32") } }

spec "matmul_grad"

forward "dOut B^T and A^T dOut" {
  inputs = { A = A, B = B, Out = zeros { 2, 2 }, dOut = tensor { { 1, 0 }, { 1, -1 } } },
  expect = { dA = { { 7, 9, 11 }, { -1, -1, -1 } }, dB = { { 5, -4 }, { 7, -5 }, { 9, -6 } } },
}

spec "gemm"

forward "alpha and beta" {
  inputs = { A = A, B = B, C = eye(2) },
  attrs = { alpha = 0.5, beta = -2 },
  expect = { Out = { { 27, 32 }, { 69.5, 75 } } },
}
forward "both transposed, and a row of C" {
  inputs = { A = B, B = A, C = tensor { 1000, 2000 } },
  attrs = { trans_a = true, trans_b = true },
  expect = { Out = { { 1058, 2139 }, { 1064, 2154 } } },
}
forward "C is not read at beta = 0" {
  inputs = { A = A, B = B, C = full({ 2, 2 }, 0 / 0) },
  attrs = { beta = 0 },
  expect = { Out = { { 58, 64 }, { 139, 154 } } },
}
raises "C is too wide" { inputs = { A = A, B = B, C = A }, message = "C must broadcast to the product's shape [2, 2]" }
raises "a vector" { shapes = { A = { 3 }, B = { 3, 2 }, C = { 2 } }, message = "must be matrices" }
golden "random" {
  inputs = { A = randn({ 3, 5 }, "float32"), B = randn({ 4, 5 }, "float32"), C = randn({ 3, 4 }, "float32") },
  attrs = { alpha = 0.5, beta = -2, trans_b = true },
}

spec "linear"

forward "with a bias" {
  inputs = { X = tensor { 1, 1, -1 }, Weight = A, Bias = tensor { 10, 20 } },
  expect = { Out = { 10, 23 } },
}
forward "leading axes" {
  inputs = { X = A:reshape { 2, 1, 3 }, Weight = A },
  expect = { Out = { { { 14, 32 } }, { { 32, 77 } } } },
}
raises "the widths differ" { inputs = { X = A, Weight = B }, message = "Weight must have shape [N, K] with K = 3" }
golden "random" {
  inputs = { X = randn({ 2, 3, 5 }, "float32"), Weight = randn({ 4, 5 }, "float32"), Bias = randn({ 4 }, "float32") },
}
