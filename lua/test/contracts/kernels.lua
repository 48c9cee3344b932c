-- Contracts for the kernels of kernels.c. $FAULT chooses what is wrong with them, and --kernel which one runs.

local fault = tonumber(os.getenv "FAULT") or 0
local lib = native.load("kernels.c", { cflags = os.getenv "KERNEL_FLAGS" })

local function define(name, inputs, outputs, definition)
  definition.inputs, definition.outputs, definition.dtypes = inputs, outputs, { "float32" }
  definition.infer = definition.infer or function(shapes)
    return shapes[inputs[1]], shapes[inputs[1]]
  end
  definition.generate = definition.generate
    or function(g)
      local drawn, shape = {}, { g:size() }
      for _, input in ipairs(inputs) do
        drawn[input] = g:tensor(shape, { min = -100, max = 100 })
      end
      return drawn
    end
  operator(name)(definition)
end

local function blended(t)
  return t.X + 2 * t.Y
end

define("blend", { "X", "Y" }, { "Out" }, {
  reference = blended,
  generate = function(g)
    local shape = { g:size { max = 3 }, g:size { max = 5 }, g:size { max = 6 } }
    return { X = g:tensor(shape, { min = -9, max = 9 }), Y = g:tensor(shape, { min = -9, max = 9 }) }
  end,
})
define("blend_flat", { "X", "Y" }, { "Out" }, { reference = blended })
define("step", { "P", "M", "G" }, { "POut", "MOut" }, {
  reference = function(t)
    local momentum = 0.5 * t.M + t.G
    return t.P - momentum, momentum
  end,
})
define("twice", { "X" }, { "Out" }, {
  reference = function(t)
    return 2 * t.X
  end,
})
define("total", { "X" }, { "Out" }, {
  infer = function()
    return { 1 }
  end,
  reference = function(t)
    return t.X:sum(0, true)
  end,
})
define("gemv", { "Weight", "X" }, { "Out" }, {
  infer = function(shapes)
    return { shapes.Weight[1] }
  end,
  reference = function(t)
    return t.Weight:matmul(t.X)
  end,
  generate = function(g)
    local rows, k = g:size { max = 5 }, 32 * g:size { max = 3 }
    return { Weight = g:tensor { rows, k }, X = g:tensor({ k }, { min = -9, max = 9 }) }
  end,
})
define("positive", { "X" }, { "Out" }, {
  reference = function(t)
    return t.X:maximum(0)
  end,
  grad = { needs = {} },
})

local blend = lib:fn [[void blend(const float *x, const float *y, float *out, const long *size, const long *sx,
                                  const long *sy, const long *so, int fault)]]
local function strides(buffer)
  return { buffer:stride(0), buffer:stride(1), buffer:stride(-1) }
end
for _, kind in ipairs { "rows", "any" } do
  kernel "blend" {
    name = kind,
    buffers = { X = { strides = kind }, Y = { strides = kind }, Out = { strides = kind, aliases = "X" } },
    run = function(t)
      assert(kind == "any" or t.X:stride(2) == 1 and t.X:stride(0) >= t.X:stride(1))
      blend(t.X, t.Y, t.Out, t.X:shape(), strides(t.X), strides(t.Y), strides(t.Out), fault)
    end,
  }
end

local blend_flat = lib:fn "void blend_flat(const float *x, const float *y, float *out, long n, int fault)"
kernel "blend_flat" {
  name = "aliases",
  buffers = { Out = { aliases = { "X", "Y" } } },
  run = function(t)
    blend_flat(t.X, t.Y, t.Out, t.X:numel(), fault)
  end,
}

local blend_mixed = lib:fn "void blend_mixed(const uint16_t *x, const float *y, double *out, long n, int fault)"
kernel "blend_flat" {
  name = "dtype",
  buffers = { X = { dtype = "float16" }, Out = { dtype = "float64" } },
  run = function(t)
    blend_mixed(t.X, t.Y, t.Out, t.X:numel(), fault)
  end,
}

local step = lib:fn "void step(float *p, float *m, const float *g, float *p_out, float *m_out, long n, int fault)"
kernel "step" {
  name = "updates",
  buffers = { POut = { updates = "P" }, MOut = { updates = "M" } },
  run = function(t)
    step(t.P, t.M, t.G, t.POut, t.MOut, t.P:numel(), fault)
  end,
}

local add_twice = lib:fn "void add_twice(const float *x, float *out, long n, int fault)"
kernel "twice" {
  name = "accumulates",
  buffers = { Out = { accumulates = true } },
  run = function(t)
    local half = t.X:numel() // 16 * 8
    add_twice(t.X, t.Out, half, fault)
    add_twice(t.X:ptr(half), t.Out:ptr(half), t.X:numel() - half, fault)
  end,
}

for name, buffer in pairs { sum_aligned = { alignment = 64 }, sum_past = { overread = 12 } } do
  local sum = lib:fn(("void %s(const float *x, float *out, long n, int fault)"):format(name))
  kernel "total" {
    name = next(buffer),
    buffers = { X = buffer },
    run = function(t)
      sum(t.X, t.Out, t.X:numel(), fault)
    end,
  }
end

local gemv =
  lib:fn "void gemv_q4(const uint8_t *weight, long row_bytes, const float *x, float *out, long rows, long k, int fault)"
kernel "gemv" {
  name = "format",
  buffers = { Weight = { format = "q4_0", strides = "rows" } },
  run = function(t)
    gemv(t.Weight, t.X:numel() > 0 and t.Weight:stride(0) or 0, t.X, t.Out, t.Out:numel(), t.X:numel(), fault)
  end,
}

local twice_through = lib:fn "void twice_through(const float *x, float *work, float *out, long n, int fault)"
kernel "twice" {
  name = "scratch",
  run = function(t)
    twice_through(t.X, scratch(t.X:shape(), "float32", 32), t.Out, t.X:numel(), fault)
  end,
}

local create = lib:fn "void *plan_create(const float *x, float *out, long n, int fault)"
local run, destroy = lib:fn "void plan_run(void *handle)", lib:fn "void plan_destroy(void *handle, int fault)"
kernel "twice" {
  name = "prepare",
  prepare = function(t)
    return { plan = create(t.X, t.Out, t.X:numel(), fault) }
  end,
  run = function(t)
    run(t.plan)
  end,
  release = function(t)
    destroy(t.plan, fault)
  end,
}

local relu = lib:fn "void relu(const float *x, float *out, uint8_t *mask, long n, int fault)"
local relu_back =
  lib:fn "void relu_back(const uint8_t *mask, const float *dout, long step, float *dx, long n, int fault)"
local function mask_bytes(t)
  return { (t.X:numel() + 7) // 8 }
end
kernel "positive" {
  name = "opaque",
  buffers = { Mask = { opaque = mask_bytes } },
  run = function(t)
    relu(t.X, t.Out, t.Mask, t.X:numel(), fault)
  end,
}
kernel "positive_grad" {
  name = "opaque",
  buffers = { dOut = { strides = "any" }, dX = { accumulates = true } },
  run = function(t)
    relu_back(t.Mask, t.dOut, t.dOut:stride(0), t.dX, t.dX:numel(), fault)
  end,
}

for _, name in ipairs { "blend", "blend_flat", "step", "twice", "total", "gemv", "positive" } do
  local inputs, case = {}, name == "positive" and gradient or forward
  for _, slot in ipairs(ops[name].inputs) do
    local shape = name == "blend" and { 2, 3, 4 }
      or slot.name == "Weight" and { 3, 32 }
      or { name == "gemv" and 32 or 9 }
    inputs[slot.name] = randn(shape, "float32")
  end
  spec(name)
  case "written" { inputs = inputs }
  sweep "small" { largest = name == "gemv" and 64 or name == "blend" and 2 or 10 }
end
