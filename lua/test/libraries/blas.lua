-- Sweeps of BLAS and LAPACK routines, which are sound: none may raise an alarm.
local blas, lapack = native.load "libblas.so.3", native.load "liblapacke.so.3"
local ROW_MAJOR, NO_TRANSPOSE = 101, 111

local function per_dtype(library, prototype)
  local function bind(letter, real)
    return library:fn((prototype:gsub("%?", letter)), { REAL = real, blasint = "int" })
  end
  local single, double = bind("s", "float"), bind("d", "double")
  return function(like, ...)
    return (like:dtype() == "float32" and single or double)(...)
  end
end

local function sweep_routine(name, definition, run)
  definition.outputs, definition.dtypes = { "Out" }, { "float32", "float64" }
  operator(name)(definition)
  kernel(name) { name = "blas", run = run }
  spec(name)
  sweep "BLAS" { largest = 70 }
end

local function scalar()
  return {}
end

local dot =
  per_dtype(blas, "REAL cblas_?dot(const blasint n, const REAL *x, blasint incx, const REAL *y, blasint incy);")
sweep_routine("dot", {
  inputs = { "X", "Y" },
  infer = scalar,
  reference = function(t)
    return (t.X * t.Y):sum()
  end,
  generate = function(g)
    local n = g:size()
    return { X = g:tensor { n }, Y = g:tensor { n } }
  end,
}, function(t)
  t.Out:set(dot(t.X, t.X:numel(), t.X, 1, t.Y, 1))
end)

local nrm2 = per_dtype(blas, "REAL cblas_?nrm2(const blasint n, const REAL *x, const blasint incx);")
sweep_routine("nrm2", {
  inputs = { "X" },
  infer = scalar,
  reference = function(t)
    return (t.X * t.X):sum(0):sqrt()
  end,
  generate = function(g)
    return { X = g:tensor { g:size() } }
  end,
}, function(t)
  t.Out:set(nrm2(t.X, t.X:numel(), t.X, 1))
end)

local gemm = per_dtype(
  blas,
  [[void cblas_?gemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE ta, enum CBLAS_TRANSPOSE tb, blasint m, blasint n,
    blasint k, REAL alpha, const REAL *a, blasint lda, const REAL *b, blasint ldb, REAL beta, REAL *c, blasint ldc);]]
)
sweep_routine("gemm", {
  inputs = { "A", "B" },
  infer = function(shapes)
    return { shapes.A[1], shapes.B[2] }
  end,
  reference = function(t)
    return t.A:matmul(t.B)
  end,
  generate = function(g)
    local m, k, n = g:size { min = 1 }, g:size { min = 1 }, g:size { min = 1 }
    return { A = g:tensor { m, k }, B = g:tensor { k, n } }
  end,
}, function(t)
  local m, k, n = t.A:size(0), t.A:size(1), t.B:size(1)
  gemm(t.A, ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, m, n, k, 1, t.A, k, t.B, n, 0, t.Out, n)
end)

local gesv =
  per_dtype(lapack, "int LAPACKE_?gesv(int layout, int n, int nrhs, REAL *a, int lda, int *ipiv, REAL *b, int ldb)")
kernel "inverse" {
  name = "gesv",
  supports = function(t)
    return t.Input:numel() > 0 and t.Input:numel() == t.Input:size(-1) ^ 2
  end,
  run = function(t)
    local n = t.Input:size(-1)
    t.Output:assign(eye(n))
    if gesv(t.Input, ROW_MAJOR, n, n, t.Input:copy(), n, zeros(n, "int32"), t.Output, n) ~= 0 then
      fail("InvalidArgument", "singular")
    end
  end,
}
spec "inverse"
sweep "LAPACK" { kernel = "gesv", largest = 130 }
