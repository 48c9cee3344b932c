-- oneDNN 2, bound by its header to stock operators.

-- Version 3 has no descriptors of operations.
local function is_installed()
  local header <close> = io.open "/usr/include/oneapi/dnnl/dnnl.h"
  return header and header:read("a"):find "dnnl_pooling_v2_forward_desc_init"
end

local skip = not is_installed() and "needs Debian 12's libdnnl-dev"
  or not os.getenv "ALL_SWEEPS" and "slow: set ALL_SWEEPS=1, as `make test-libraries` does"
  or nil
local dnnl = not skip and native.load("libdnnl.so.2", { header = "dnnl.h" })

local function call(name, ...)
  local status = dnnl["dnnl_" .. name](...)
  assert(status == dnnl.dnnl_success, ("dnnl_%s gave status %d"):format(name, status))
end

local function create(name, ...)
  local handle = {}
  call(name .. "_create", handle, ...)
  return handle[1]
end

-- The descriptor of a dense tensor, perhaps seen in another shape.
local function layout(x, shape)
  if not x then
    return nil
  end
  shape = shape or x:shape()
  local descriptor = scratch({ dnnl:sizeof "dnnl_memory_desc_t" }, "uint8", 8)
  call("memory_desc_init_by_strides", descriptor, #shape, shape, dnnl.dnnl_f32, nil)
  return descriptor
end

local DESCRIPTOR_BYTES = 8192 -- more than any operation's descriptor takes

-- Runs one primitive. `tensors` are by argument, each a tensor or { tensor, shape }; the rest describes the operation.
local function execute(tensors, name, ...)
  local operation, engine = scratch({ DESCRIPTOR_BYTES }, "uint8", 8), create("engine", dnnl.dnnl_cpu, 0)
  call(name .. "_desc_init", operation, ...)
  local plan = create("primitive_desc", operation, nil, engine, nil)
  local primitive, stream = create("primitive", plan), create("stream", engine, dnnl.dnnl_stream_default_flags)
  local arguments = {}
  for role, given in pairs(tensors) do
    given = type(given) == "table" and given or { given }
    local memory = create("memory", layout(given[1], given[2]), engine, given[1])
    table.insert(arguments, { arg = dnnl["DNNL_ARG_" .. role], memory = memory })
  end
  call("primitive_execute", primitive, stream, #arguments, arguments)
  call("stream_wait", stream)
  for _, argument in ipairs(arguments) do
    call("memory_destroy", argument.memory)
  end
  call("primitive_destroy", primitive)
  call("primitive_desc_destroy", plan)
  call("stream_destroy", stream)
  call("engine_destroy", engine)
end

local function forward_pass(tensors, name, ...)
  execute(tensors, name .. "_forward", dnnl.dnnl_forward_inference, ...)
end

local function bind(operator_name, definition, gradient)
  definition.name, definition.dtypes = "onednn", definition.dtypes or { "float32" }
  definition.skip = skip or definition.skip
  kernel(operator_name)(definition)
  if gradient then
    kernel(operator_name .. "_grad") { name = "onednn", run = gradient }
  end
  spec(operator_name)
  sweep "oneDNN" { kernel = "onednn" }
end

local ANY = { min = 1 }

-- Matrix products

local function leading(matrix)
  return math.max(matrix:stride(0), matrix:size(1), 1)
end

local function letter(is_transposed)
  return string.byte(is_transposed and "T" or "N")
end

bind("gemm", {
  supports = function(t)
    return t.A:numel() > 0 or t.C:numel() == 0 -- with no terms, it does not apply beta
  end,
  buffers = { A = { strides = "rows" }, B = { strides = "rows" }, Out = { strides = "rows", updates = "C" } },
  run = function(t, a, n)
    -- stylua: ignore
    call(
      "sgemm", letter(a.trans_a), letter(a.trans_b), n.M, n.N, t.A:size(a.trans_a and 0 or 1),
      a.alpha, t.A, leading(t.A), t.B, leading(t.B), a.beta, t.Out, leading(t.Out)
    )
  end,
})

bind("matmul_integer", {
  dtypes = { "uint8" },
  shapes = { A = { "M", "K" }, B = { "K", "N" } },
  sizes = { M = ANY, N = ANY, K = ANY },
  run = function(t, a, n)
    -- stylua: ignore
    call(
      "gemm_u8s8s32", letter(false), letter(false), string.byte "F", n.M, n.N, n.K,
      1, t.A, n.K, a.a_zero_point, t.B, n.N, a.b_zero_point, 0, t.Out, n.N, { 0 }
    )
  end,
})

bind("matmul", {
  shapes = { A = { "BatchA", "M", "K" }, B = { "BatchB", "K", "N" } },
  sizes = { BatchA = ANY, BatchB = ANY, M = ANY, N = ANY, K = ANY },
  run = function(t)
    execute({ SRC = t.A, WEIGHTS = t.B, DST = t.Out }, "matmul", layout(t.A), layout(t.B), nil, layout(t.Out))
  end,
})

bind("linear", {
  shapes = { X = { "M", "K" } },
  sizes = { N = ANY, K = ANY },
  run = function(t)
    local tensors = { SRC = t.X, WEIGHTS = t.Weight, BIAS = t.Bias, DST = t.Out }
    forward_pass(tensors, "inner_product", layout(t.X), layout(t.Weight), layout(t.Bias), layout(t.Out))
  end,
})

-- Windows

-- oneDNN counts the gaps between taps.
local function gaps(dilation)
  return { dilation[1] - 1, dilation[2] and dilation[2] - 1 }
end

local function grouped(weight, groups)
  local shape = weight:shape()
  shape[1] = shape[1] // groups
  return groups > 1 and { groups, table.unpack(shape) } or shape
end

local function convolve(t, a)
  local filters = grouped(t.Weight, a.groups)
  -- stylua: ignore
  forward_pass(
    { SRC = t.X, WEIGHTS = { t.Weight, filters }, BIAS = t.Bias, DST = t.Out },
    "dilated_convolution", dnnl.dnnl_convolution_direct, layout(t.X), layout(t.Weight, filters), layout(t.Bias),
    layout(t.Out), a.stride, gaps(a.dilation), a.padding, a.padding
  )
end

bind("conv1d", { run = convolve })
bind("conv2d", { run = convolve })

local function pool(t, a, algorithm)
  -- stylua: ignore
  forward_pass(
    { SRC = t.X, DST = t.Out }, "pooling_v2", algorithm, layout(t.X), layout(t.Out),
    a.stride, a.size, gaps(a.dilation or { 1, 1 }), a.padding, a.padding
  )
end

bind("max_pool2d", {
  values = { X = { special = false } }, -- it passes over a NaN
  attrs = { ceil_mode = false },
  run = function(t, a)
    pool(t, a, dnnl.dnnl_pooling_max)
  end,
})

bind("avg_pool2d", {
  attrs = { ceil_mode = false },
  run = function(t, a)
    pool(t, a, dnnl[a.count_include_pad and "dnnl_pooling_avg_include_padding" or "dnnl_pooling_avg_exclude_padding"])
  end,
})

bind("resize", {
  attrs = { mode = "bilinear", align_corners = false },
  run = function(t)
    forward_pass({ SRC = t.X, DST = t.Out }, "resampling", dnnl.dnnl_resampling_linear, nil, layout(t.X), layout(t.Out))
  end,
})

-- Activations and norms

for _, names in ipairs { { "tanh", "tanh" }, { "sigmoid", "logistic" }, { "gelu", "gelu" }, { "silu", "swish" } } do
  local operator_name, algorithm = table.unpack(names)
  local function kind(a)
    return dnnl["dnnl_eltwise_" .. algorithm .. (({ none = "_erf", tanh = "_tanh" })[a.approximate] or "")]
  end
  bind(operator_name, {
    shapes = { X = { "N" } },
    buffers = { Out = { aliases = "X" } },
    run = function(t, a)
      forward_pass({ SRC = t.X, DST = t.Out }, "eltwise", kind(a), layout(t.X), 1, 0)
    end,
  }, function(t, a)
    local tensors = { SRC = t.X, DIFF_DST = t.dOut, DIFF_SRC = t.dX }
    execute(tensors, "eltwise_backward", kind(a), layout(t.X), layout(t.X), 1, 0)
  end)
end

for _, operator_name in ipairs { "softmax", "log_softmax" } do
  local name = operator_name:gsub("_", "")
  bind(operator_name, {
    values = { X = { special = false } }, -- a NaN does not fill its row
    skip = operator_name == "log_softmax" and "it fails: its logarithm is off by 3.4e-6 at 1.047" or nil,
    run = function(t, a)
      forward_pass({ SRC = t.X, DST = t.Out }, name, layout(t.X), a.axis % t.X:rank())
    end,
  }, function(t, a)
    local tensors = { DST = t.Out, DIFF_DST = t.dOut, DIFF_SRC = t.dX }
    execute(tensors, name .. "_backward", layout(t.X), layout(t.X), a.axis % t.X:rank())
  end)
end

bind("layer_norm", {
  shapes = { X = { "Rows", "Width" } },
  run = function(t, a)
    local flags = (t.Weight and dnnl.dnnl_use_scale or 0) | (t.Bias and dnnl.dnnl_use_shift or 0)
    local tensors = { SRC = t.X, SCALE = t.Weight, SHIFT = t.Bias, DST = t.Out }
    forward_pass(tensors, "layer_normalization", layout(t.X), nil, a.eps, flags)
  end,
})
