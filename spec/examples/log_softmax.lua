-- A user's own operator. docs/tutorial.md walks through it, with KERNEL_FLAGS=-DNAIVE.
operator "log_softmax" {
  inputs = { "X" },
  outputs = { "Out" },
  dtypes = { "float32", "float64" },
  shapes = { X = { "Rows", "N" }, Out = { "Rows", "N" } },
  sizes = { N = { min = 1 } },
  reference = function(t)
    local shifted = t.X - t.X:max(-1, true)
    return shifted - shifted:exp():sum(-1, true):log()
  end,
  grad = { needs = { "Out" } },
}

local c = native.load("log_softmax.c", { cflags = os.getenv "KERNEL_FLAGS" })

kernel "log_softmax" {
  name = "mine",
  dtypes = { "float32" },
  run = function(t, _, n)
    c.log_softmax(t.X, t.Out, n.Rows, n.N)
  end,
}

kernel "log_softmax_grad" {
  name = "mine",
  run = function(t, _, n)
    c.log_softmax_grad(t.Out, t.dOut, t.dX, n.Rows, n.N)
  end,
}

spec "log_softmax"
forward "two equal classes" {
  inputs = { X = tensor({ { 5, 5 } }, "float32") },
  expect = { Out = { { math.log(0.5), math.log(0.5) } } },
}
sweep "my kernel" { kernel = "mine" }
