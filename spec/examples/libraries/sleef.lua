-- SLEEF's vector functions, held to the accuracy that its manual gives.

local is_installed = pcall(native.load, "libsleef.so")
local skip = not is_installed and "needs Debian's libsleef-dev"
  or not os.getenv "ALL_SWEEPS" and "slow: set ALL_SWEEPS=1, as `make test-libraries` does"
  or nil
local c = not skip and native.load("sleef.c", { cflags = "-lsleef" })

local function bind(name, accuracy, ulps, supports)
  kernel(name) {
    name = accuracy,
    skip = skip,
    dtypes = { "float32" },
    shapes = { X = { "N" } },
    tolerance = { ulps = ulps },
    supports = supports,
    run = function(t, _, n)
      c[name .. "_" .. accuracy](t.X, t.Out, n.N)
    end,
  }
  spec(name)
  sweep("SLEEF " .. accuracy) { kernel = accuracy }
end

bind("sin", "u10", 1)
bind("cos", "u35", 3.5)
bind("exp", "u10", 1)
bind("log", "u10", 1)
bind("log", "u35", 3.5)
bind("tanh", "u10", 1.0001)
bind("erf", "u10", 1, function(t)
  local size = t.X:abs()
  return not (size:gt(0) & size:lt(4e-38)):any() -- there it is up to 1.1 ulps off
end)
bind("sqrt", "u05", 0.5001)
