-- Sweeps of the C library's float functions, which are sound: none may raise an alarm.
local libm = native.load "libm.so.6"

local function elementwise(c_function, x, out)
  x, out = x:reshape(-1), out:reshape(-1)
  for i = 0, x:numel() - 1 do
    out:set(i, c_function(x:get(i)))
  end
end

local function sweep_function(name, range, reference)
  local single = libm:fn(("float %sf(float x)"):format(name))
  local double = libm:fn(("double %s(double x)"):format(name))
  operator(name) {
    inputs = { "X" },
    outputs = { "Out" },
    dtypes = { "float32", "float64" },
    infer = function(shapes)
      return shapes.X
    end,
    -- Without a reference in tensor arithmetic, the double function is the reference.
    reference = reference or function(t)
      elementwise(double, t.X, t.Out)
    end,
    generate = function(g)
      return { X = g:tensor({ g:size { max = 300 } }, range) }
    end,
  }
  kernel(name) {
    name = "libm",
    dtypes = reference and { "float32", "float64" } or { "float32" },
    run = function(t)
      elementwise(t.X:dtype() == "float32" and single or double, t.X, t.Out)
    end,
  }
  spec(name)
  sweep "libm" { largest = 20 }
end

for _, name in ipairs { "exp", "log", "sqrt", "tanh", "erf", "sin", "log1p", "floor" } do
  sweep_function(name, { special = true }, function(t)
    return t.X[name](t.X)
  end)
end
for _, name in ipairs { "cbrt", "erfc", "sinh", "tan", "lgamma", "round" } do
  sweep_function(name, { special = true })
end
sweep_function("acos", { min = -1, max = 1 })
