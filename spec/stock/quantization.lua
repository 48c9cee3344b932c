spec "quantize"

forward "ties go to even before the zero point is added" {
  inputs = { X = tensor({ 1, 3, 5, -1, -3, 2.9 }, "float32") },
  attrs = { scale = 2, zero_point = 1 },
  expect = { Out = { 1, 3, 3, 1, -1, 2 } },
}
forward "saturates" {
  inputs = { X = tensor({ 127.5, -129, 1e30, -math.huge }, "float32") },
  expect = { Out = { 127, -128, 127, -128 } },
}
raises "NaN" { inputs = { X = tensor { 0 / 0 } }, kind = "InvalidArgument", message = "X holds NaN" }
raises "a scale of 0" { shapes = { X = { 1 } }, attrs = { scale = 0 }, message = "scale must be positive" }
raises "a large zero point" { shapes = { X = { 1 } }, attrs = { zero_point = 128 }, message = "from -128 to 127" }
golden "random" {
  inputs = { X = randn({ 3, 7 }, "float32") },
  attrs = { scale = 1 / 64, zero_point = 3 },
}

spec "dequantize"

forward "the difference does not wrap" {
  inputs = { X = tensor({ -128, 0, 127 }, "int8") },
  attrs = { scale = 0.5, zero_point = 127 },
  expect = { Out = tensor({ -127.5, -63.5, 0 }, "float32") },
}
raises "unsigned codes" { inputs = { X = tensor({ 1 }, "uint8") }, message = "X must be int8" }
golden "random" {
  inputs = { X = randint(-128, 128, { 3, 7 }, "int8") },
  attrs = { scale = 0.02, zero_point = 3 },
}

spec "matmul_integer"

forward "zero points" {
  inputs = { A = tensor({ { 11, 7 }, { 10, 0 } }, "uint8"), B = tensor({ { 1, 4 }, { -2, -1 } }, "int8") },
  attrs = { a_zero_point = 10, b_zero_point = -1 },
  expect = { Out = { { 5, 5 }, { 10, 0 } } },
}
forward "pairs do not saturate" {
  inputs = { A = full({ 1, 2 }, 255, "uint8"), B = full({ 2, 1 }, -128, "int8") },
  expect = { Out = { { -65280 } } },
}
raises "a negative zero point" {
  shapes = { A = { 1, 1 }, B = { 1, 1 } },
  attrs = { a_zero_point = -1 },
  message = "a_zero_point must be from 0 to 255",
}
raises "the inner sizes differ" { shapes = { A = { 1, 2 }, B = { 3, 1 } }, message = "A has 2 columns" }
raises "a sum past int32" {
  inputs = { A = full({ 70000 }, 255, "uint8"), B = full({ 70000 }, -128, "int8") },
  kind = "OutOfRange",
  message = "does not fit int32",
}
golden "random" {
  inputs = { A = randint(0, 256, { 3, 5 }, "uint8"), B = randint(-128, 128, { 5, 4 }, "int8") },
  attrs = { a_zero_point = 120, b_zero_point = -3 },
}
