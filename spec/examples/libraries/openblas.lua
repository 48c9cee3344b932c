-- OpenBLAS, bound by its header to stock operators.

local blas = native.load("libopenblas.so.0", { header = "cblas.h" })

local ROWS, STRIDED = { strides = "rows" }, { strides = "any" }
local PREFIXES = { float32 = "cblas_s", float64 = "cblas_d" }

local function routine(name, like)
  return blas[PREFIXES[like:dtype()] .. name]
end

local function transposes(flag)
  return flag and blas.CblasTrans or blas.CblasNoTrans
end

-- BLAS wants at least 1, even of an empty matrix.
local function leading(matrix)
  return math.max(matrix:stride(0), matrix:size(1), 1)
end

local function bind(operator_name, definition)
  local is_run = definition.name == "dot" or os.getenv "ALL_SWEEPS"
  definition.skip = not is_run and "slow: set ALL_SWEEPS=1, as `make test-libraries` does" or nil
  definition.dtypes = { "float32", "float64" }
  kernel(operator_name)(definition)
  spec(operator_name)
  sweep("OpenBLAS " .. definition.name) { kernel = definition.name }
end

bind("gemm", {
  name = "gemm",
  buffers = { A = ROWS, B = ROWS, Out = { strides = "rows", updates = "C" } },
  run = function(t, a, n)
    -- stylua: ignore
    routine("gemm", t.A)(
      blas.CblasRowMajor, transposes(a.trans_a), transposes(a.trans_b), n.M, n.N, t.A:size(a.trans_a and 0 or 1),
      a.alpha, t.A, leading(t.A), t.B, leading(t.B), a.beta, t.Out, leading(t.Out)
    )
  end,
})

bind("gemm", {
  name = "gemv",
  shapes = { B = { "K", 1 } },
  sizes = { K = { min = 1 } }, -- with no terms, gemv returns before it applies beta
  attrs = { trans_b = false },
  buffers = { A = ROWS, B = ROWS, Out = { strides = "rows", updates = "C" } },
  run = function(t, a)
    -- stylua: ignore
    routine("gemv", t.A)(
      blas.CblasRowMajor, transposes(a.trans_a), t.A:size(0), t.A:size(1),
      a.alpha, t.A, leading(t.A), t.B, leading(t.B), a.beta, t.Out, leading(t.Out)
    )
  end,
})

bind("matmul", {
  name = "dot",
  shapes = { A = { "K" }, B = { "K" } },
  buffers = { A = STRIDED, B = STRIDED },
  run = function(t, _, n)
    t.Out:assign(routine("dot", t.A)(n.K, t.A, t.A:stride(0), t.B, t.B:stride(0)))
  end,
})

bind("matmul", {
  name = "ger",
  shapes = { A = { "M", 1 }, B = { 1, "N" } },
  buffers = { A = ROWS, Out = { strides = "rows", accumulates = true } },
  run = function(t, _, n)
    routine("ger", t.A)(blas.CblasRowMajor, n.M, n.N, 1, t.A, leading(t.A), t.B, 1, t.Out, leading(t.Out))
  end,
})

bind("add", {
  name = "axpy",
  shapes = { X = { "N" }, Y = { "N" } },
  buffers = { X = STRIDED, Out = { strides = "any", updates = "Y" } },
  run = function(t, _, n)
    routine("axpy", t.X)(n.N, 1, t.X, t.X:stride(0), t.Out, t.Out:stride(0))
  end,
})

bind("mul", {
  name = "scal",
  shapes = { X = { "N" }, Y = { 1 } },
  values = { X = { special = false }, Y = { special = false } }, -- in 0.3.21, a factor of NaN gives zeros
  buffers = { Out = { strides = "any", updates = "X" } },
  run = function(t, _, n)
    routine("scal", t.X)(n.N, t.Y:get(0), t.Out, t.Out:stride(0))
  end,
})

bind("sum", {
  name = "sum",
  shapes = { X = { "N" } },
  buffers = { X = ROWS },
  run = function(t, _, n)
    t.Out:assign(routine("sum", t.X)(n.N, t.X, 1))
  end,
})

bind("permute", {
  name = "omatcopy",
  shapes = { X = { "M", "N" } },
  sizes = { M = { min = 1 }, N = { min = 1 } },
  attrs = { axes = { 1, 0 } },
  buffers = { X = ROWS, Out = ROWS },
  run = function(t, _, n)
    routine("omatcopy", t.X)(blas.CblasRowMajor, blas.CblasTrans, n.M, n.N, 1, t.X, leading(t.X), t.Out, leading(t.Out))
  end,
})
