-- A user's own operator. docs/tutorial.md walks through it, with KERNEL_FLAGS=-DNAIVE.
operator "log_softmax" {
  inputs = { "X" },
  outputs = { "Out" },
  dtypes = { "float32", "float64" },
  infer = function(shapes)
    return shapes.X
  end,
  reference = function(t)
    local shifted = t.X - t.X:max(-1, true)
    return shifted - shifted:exp():sum(-1, true):log()
  end,
  grad = { needs = { "Out" } },
  generate = function(g)
    return { X = g:tensor { g:size(), g:size { min = 1 } } }
  end,
}

local lib = native.load("log_softmax.c", { cflags = os.getenv "KERNEL_FLAGS" })
local log_softmax = lib:fn "void log_softmax(const float *x, float *out, size_t rows, size_t cols)"
local backward =
  lib:fn "void log_softmax_grad(const float *out, const float *dout, float *dx, size_t rows, size_t cols)"

kernel "log_softmax" {
  name = "mine",
  dtypes = { "float32" },
  run = function(t)
    log_softmax(t.X, t.Out, t.X:size(0), t.X:size(1))
  end,
}

kernel "log_softmax_grad" {
  name = "mine",
  dtypes = { "float32" },
  run = function(t)
    backward(t.Out, t.dOut, t.dX, t.Out:size(0), t.Out:size(1))
  end,
}

spec "log_softmax"
forward "two equal classes" {
  inputs = { X = tensor({ { 5, 5 } }, "float32") },
  expect = { Out = { { math.log(0.5), math.log(0.5) } } },
}
sweep "my kernel" { kernel = "mine" }
