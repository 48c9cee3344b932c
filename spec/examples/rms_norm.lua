-- A C kernel for a stock operator. docs/tutorial.md walks through it, with KERNEL=rms_norm_buggy.c.
local c = native.load(os.getenv "KERNEL" or "rms_norm.c")

kernel "rms_norm" {
  name = "mine",
  dtypes = { "float32" },
  shapes = { X = { "Rows", "N" }, Weight = { "N" } },
  run = function(t, attrs, n)
    c.rms_norm(t.X, t.Weight, t.Out, n.Rows, n.N, attrs.eps)
  end,
}

spec "rms_norm"
sweep "my kernel" {}
