-- The kernel of threads.c. $FAULT chooses what is wrong with it.

local fault = tonumber(os.getenv "FAULT") or 0
local total = native.load("threads.c", { cflags = "-fopenmp" }):fn "void total(const float *, float *, long, int)"

operator "total" {
  inputs = { "X" },
  outputs = { "Out" },
  dtypes = { "float32" },
  infer = function()
    return { 1 }
  end,
  reference = function(t)
    return t.X:sum(0, true)
  end,
  generate = function(g)
    return { X = g:tensor({ g:size() }, { min = -100, max = 100 }) }
  end,
}
kernel "total" {
  name = "threaded",
  run = function(t)
    total(t.X, t.Out, t.X:numel(), fault)
  end,
}

spec "total"
sweep "small" { largest = 12 }
