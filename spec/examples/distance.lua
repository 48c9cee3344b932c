-- A user's kernel for a built-in operator. With KERNEL=distance_buggy.c, its sweep fails.
local lib = native.load(os.getenv "KERNEL" or "distance.c")

local distance = lib:fn [[void distance(const float *x, const float *y, float *sub, float *out,
                                        int64_t rows, int64_t y_rows, int64_t cols);]]
kernel "squared_l2_distance" {
  name = "mine",
  dtypes = { "float32" },
  run = function(t)
    distance(t.X, t.Y, t.sub_result, t.Out, t.X:size(0), t.Y:size(0), t.sub_result:size(1))
  end,
}

local distance_grad = lib:fn [[void distance_grad(const float *sub, const float *dout, float *dx, float *dy,
                                                  int64_t rows, int64_t y_rows, int64_t cols);]]
kernel "squared_l2_distance_grad" {
  name = "mine",
  dtypes = { "float32" },
  run = function(t)
    distance_grad(t.sub_result, t.dOut, t.dX, t.dY, t.X:size(0), t.Y:size(0), t.sub_result:size(1))
  end,
}

spec "squared_l2_distance"
sweep "my kernel" { kernel = "mine" }
