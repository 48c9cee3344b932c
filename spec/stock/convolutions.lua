local IMAGE = (arange(9) + 1):reshape { 1, 1, 3, 3 }
local FILTER = tensor { { { { 1, 10 }, { 100, 1000 } } } } -- each digit of a result shows one tap

spec "conv1d"

forward "stride, padding and dilation" {
  inputs = { X = tensor { { { 1, 2, 3, 4, 5 } } }, Weight = tensor { { { 1, 10 } } }, Bias = tensor { 0.5 } },
  attrs = { stride = { 2 }, padding = { 1 }, dilation = { 2 } },
  expect = { Out = { { { 20.5, 42.5, 4.5 } } } },
}
raises "an image" { inputs = { X = IMAGE, Weight = FILTER }, message = "X must have shape [N, C, L]" }
golden "random" {
  inputs = {
    X = randn({ 2, 2, 7 }, "float32"),
    Weight = randn({ 3, 2, 3 }, "float32"),
    Bias = randn({ 3 }, "float32"),
  },
  attrs = { stride = { 2 }, padding = { 1 } },
}

spec "conv2d"

forward "filters are not flipped" {
  inputs = { X = IMAGE, Weight = FILTER },
  expect = { Out = { { { { 5421, 6532 }, { 8754, 9865 } } } } },
}
forward "each axis has its own stride, padding and dilation" {
  inputs = { X = IMAGE, Weight = FILTER },
  attrs = { stride = { 2, 1 }, padding = { 1, 0 }, dilation = { 1, 2 } },
  expect = { Out = { { { { 3100 }, { 9764 } } } } },
}
forward "groups" {
  inputs = {
    X = tensor({ 1, 2, 3, 4 }):reshape { 1, 4, 1, 1 },
    Weight = tensor({ 1, 10, 10, 1, 1, 10, 10, 1 }):reshape { 4, 2, 1, 1 },
    Bias = tensor { 100, 200, 300, 400 },
  },
  attrs = { groups = 2 },
  expect = { Out = tensor({ 121, 212, 343, 434 }):reshape { 1, 4, 1, 1 } },
}
forward "more windows than one run holds" {
  inputs = { X = arange(400 * 400):reshape { 1, 1, 400, 400 }, Weight = ones { 1, 1, 3, 3 } },
  expect = { Out = 9 * (arange(398):reshape { 1, 1, 398, 1 } * 400 + arange(398) + 401) },
}
forward "no images" { inputs = { X = zeros { 0, 1, 3, 3 }, Weight = FILTER }, expect = { Out = zeros { 0, 1, 2, 2 } } }
infers "ResNet's stem" {
  shapes = { X = { -1, 3, 224, -1 }, Weight = { 64, 3, 7, 7 } },
  attrs = { stride = { 2 }, padding = { 3 } },
  expect = { Out = { -1, 64, 112, -1 } },
}
for _, refusal in ipairs {
  { "no window fits: axis 2 of X must be at least 4", { dilation = { 3, 1 } } },
  { "stride must be at least 1", { stride = { 1, 0 } } },
  { "padding must have an item for each of the 2 spatial axes", { padding = { 1, 1, 1, 1 } } },
  { "groups must be a divisor of axis 0 of Weight", { groups = 2 } },
} do
  local message, attrs = table.unpack(refusal)
  raises(message) { inputs = { X = IMAGE, Weight = FILTER }, attrs = attrs, message = message }
end
raises "too few channels" { shapes = { X = { 1, 3, 5, 5 }, Weight = { 2, 4, 1, 1 } }, message = "must have 4 channels" }
raises "two biases" {
  inputs = { X = IMAGE, Weight = FILTER, Bias = ones { 2 } },
  message = "Bias must have shape [1]",
}
golden "random" {
  inputs = {
    X = randn({ 1, 4, 5, 6 }, "float32"),
    Weight = randn({ 4, 2, 3, 2 }, "float32"),
    Bias = randn({ 4 }, "float32"),
  },
  attrs = { stride = { 2, 1 }, padding = { 1, 0 }, dilation = { 1, 2 }, groups = 2 },
}

spec "conv2d_grad"

forward "of the last result alone" {
  inputs = {
    X = IMAGE,
    Weight = FILTER,
    Bias = zeros { 1 },
    Out = zeros { 1, 1, 2, 2 },
    dOut = tensor { { { { 0, 0 }, { 0, 2 } } } },
  },
  expect = {
    dX = { { { { 0, 0, 0 }, { 0, 2, 20 }, { 0, 200, 2000 } } } },
    dWeight = { { { { 10, 12 }, { 16, 18 } } } },
    dBias = { 2 },
  },
}

spec "conv_transpose2d"

local SMALL = tensor { { { { 1, 2 }, { 3, 4 } } } }

forward "windows overlap" {
  inputs = { X = SMALL, Weight = FILTER },
  expect = { Out = { { { { 1, 12, 20 }, { 103, 1234, 2040 }, { 300, 3400, 4000 } } } } },
}
forward "padding cuts, and output_padding extends" {
  inputs = { X = SMALL, Weight = FILTER },
  attrs = { stride = { 2, 2 }, padding = { 1, 0 }, output_padding = { 1, 1 } },
  expect = { Out = { { { { 100, 1000, 200, 2000, 0 }, { 3, 30, 4, 40, 0 }, { 300, 3000, 400, 4000, 0 } } } } },
}
forward "groups" {
  inputs = { X = tensor({ 1, 2 }):reshape { 1, 2, 1, 1 }, Weight = FILTER:reshape { 2, 2, 1, 1 }, Bias = arange(4) },
  attrs = { groups = 2 },
  expect = { Out = tensor({ 1, 11, 202, 2003 }):reshape { 1, 4, 1, 1 } },
}
raises "too much output_padding" {
  inputs = { X = SMALL, Weight = FILTER },
  attrs = { output_padding = { 0, 1 } },
  message = "less than stride or dilation",
}
raises "too much padding" {
  inputs = { X = SMALL, Weight = FILTER },
  attrs = { padding = { 2, 0 } },
  message = "no result",
}
golden "random" {
  inputs = {
    X = randn({ 1, 2, 3, 3 }, "float32"),
    Weight = randn({ 2, 2, 3, 2 }, "float32"),
    Bias = randn({ 2 }, "float32"),
  },
  attrs = { stride = { 2, 2 }, padding = { 1, 0 }, output_padding = { 1, 0 } },
}
