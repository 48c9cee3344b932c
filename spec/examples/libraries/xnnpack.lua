-- XNNPACK, as of February 2022, bound by its header to stock operators.

-- Later versions have other prototypes.
local function is_installed()
  local header <close> = io.open "/usr/include/xnnpack.h"
  return header and not header:read("a"):find "_cache"
end

local skip = not is_installed() and "needs Debian 12's libxnnpack-dev"
  or not os.getenv "ALL_SWEEPS" and "slow: set ALL_SWEEPS=1, as `make test-libraries` does"
  or nil
local xnn = not skip and native.load("libXNNPACK.so", { header = "xnnpack.h" })

local EXTRA_BYTES = 16 -- XNN_EXTRA_BYTES: it may read this far past a tensor
local INFINITY = math.huge

local function check(status, ...)
  assert(status == xnn.xnn_status_success, "XNNPACK's status is " .. status)
  return ...
end

-- Creates an operator, and gives the function that sets it up, runs it and deletes it.
local function create(name, ...)
  check(xnn.xnn_initialize(nil))
  local op = check(xnn["xnn_create_" .. name](...))
  return function(...)
    local arguments = table.pack(...)
    check(xnn["xnn_setup_" .. name](op, table.unpack(arguments, 1, arguments.n + 1))) -- with no thread pool
    check(xnn.xnn_run_operator(op, nil))
    check(xnn.xnn_delete_operator(op))
  end
end

-- The clamp that ends most of its operators turns NaN into a bound.
local function finite(...)
  local values = {}
  for _, slot in ipairs { ... } do
    values[slot] = { special = false }
  end
  return values
end

local function bind(operator_name, definition)
  definition.name, definition.dtypes, definition.skip = "xnnpack", { "float32" }, skip
  kernel(operator_name)(definition)
  spec(operator_name)
  sweep "XNNPACK" { kernel = "xnnpack" }
end

-- Operators on rows

local function bind_rows(operator_name, name, parameters, more)
  local definition = more or {}
  definition.shapes, definition.sizes = { X = { "N", "C" } }, { C = { min = 1 } }
  definition.buffers = { X = { strides = "rows", overread = EXTRA_BYTES }, Out = { strides = "rows" } }
  function definition.run(t, a, n)
    local arguments = { n.C, math.max(t.X:stride(0), n.C), math.max(t.Out:stride(0), n.C) }
    for _, parameter in ipairs(parameters) do
      table.insert(arguments, a[parameter] or parameter)
    end
    table.insert(arguments, 0)
    create(name, table.unpack(arguments))(n.N, t.X, t.Out)
  end
  bind(operator_name, definition)
end

bind_rows("abs", "abs_nc_f32", {})
bind_rows("clamp", "clamp_nc_f32", { "min", "max" }, { values = finite "X" })
bind_rows("elu", "elu_nc_f32", { "alpha" })
bind_rows("hardswish", "hardswish_nc_f32", {})
bind_rows("leaky_relu", "leaky_relu_nc_f32", { "negative_slope" })
-- With AVX-512, the sigmoid of a huge number is NaN.
bind_rows("sigmoid", "sigmoid_nc_f32", {}, { values = { X = { min = -1e6, max = 1e6 } } })
bind_rows("softmax", "softmax_nc_f32", {}, { attrs = { axis = -1 }, values = finite "X" })
bind_rows("quantize", "convert_nc_f32_qs8", { "scale", "zero_point", -128, 127 })
bind_rows("dequantize", "convert_nc_qs8_f32", { "scale", "zero_point" })

for _, names in ipairs { { "add", "add" }, { "mul", "multiply" } } do
  local operator_name, name = table.unpack(names)
  bind(operator_name, {
    values = finite("X", "Y"),
    buffers = { X = { overread = EXTRA_BYTES }, Y = { overread = EXTRA_BYTES } },
    run = function(t)
      create(name .. "_nd_f32", -INFINITY, INFINITY, 0)(
        t.X:rank(),
        t.X:shape(),
        t.Y:rank(),
        t.Y:shape(),
        t.X,
        t.Y,
        t.Out
      )
    end,
  })
end

bind("linear", {
  values = finite("X", "Weight", "Bias"),
  shapes = { X = { "M", "K" } },
  sizes = { K = { min = 1 }, N = { min = 1 } },
  buffers = { X = { strides = "rows", overread = EXTRA_BYTES }, Out = { strides = "rows" } },
  run = function(t, _, n)
    local from, to = math.max(t.X:stride(0), n.K), math.max(t.Out:stride(0), n.N)
    create("fully_connected_nc_f32", n.K, n.N, from, to, t.Weight, t.Bias, -INFINITY, INFINITY, 0)(n.M, t.X, t.Out)
  end,
})

-- Operators on images, which XNNPACK stores with the channels last

local function on_images(t, n, run, ...)
  local x = t.X:permute({ 0, 2, 3, 1 }):reshape({ t.X:numel() }):pad({ 0 }, { EXTRA_BYTES // 4 })
  local out, arguments = scratch({ t.Out:numel() + EXTRA_BYTES // 4 }, "float32"), { n.N, n.H, n.W, ... }
  table.move({ x, out }, 1, 2, #arguments + 1, arguments)
  run(table.unpack(arguments))
  return out:slice(0, 0, t.Out:numel()):reshape({ n.N, n.OH, n.OW, t.Out:size(1) }):permute { 0, 3, 1, 2 }
end

local function create_convolution(name, t, a, n, filters)
  -- stylua: ignore
  return create(
    name, a.padding[1], a.padding[2], a.padding[1], a.padding[2], n.KH, n.KW, a.stride[1], a.stride[2],
    a.dilation[1], a.dilation[2], a.groups, n.C // a.groups, n.O // a.groups, n.C, n.O,
    filters, t.Bias, -INFINITY, INFINITY, 0
  )
end

bind("conv2d", {
  values = finite("X", "Weight", "Bias"),
  run = function(t, a, n)
    return on_images(t, n, create_convolution("convolution2d_nhwc_f32", t, a, n, t.Weight:permute { 0, 2, 3, 1 }))
  end,
})

bind("conv_transpose2d", {
  values = finite("X", "Weight", "Bias"),
  supports = function(_, a, n)
    -- It writes past the end of a result that is smaller than a stride.
    local is_long = n.OH >= a.stride[1] and n.OW >= a.stride[2]
    return is_long and a.output_padding[1] < a.stride[1] and a.output_padding[2] < a.stride[2]
  end,
  run = function(t, a, n)
    local filters = t.Weight:reshape({ a.groups, n.C // a.groups, n.GroupOut, n.KH, n.KW }):permute { 0, 2, 3, 4, 1 }
    return on_images(
      t,
      n,
      create_convolution("deconvolution2d_nhwc_f32", t, a, n, filters),
      table.unpack(a.output_padding)
    )
  end,
})

local function has_window(_, a)
  return a.size[1] * a.size[2] > 1
end

bind("max_pool2d", {
  values = finite "X",
  attrs = { ceil_mode = false },
  supports = function(t, a)
    -- A dilated window that meets the padding reads the wrong pixels, even past the end of X.
    return has_window(t, a) and (a.dilation[1] * a.dilation[2] == 1 or a.padding[1] + a.padding[2] == 0)
  end,
  run = function(t, a, n)
    -- stylua: ignore
    return on_images(t, n, create(
      "max_pooling2d_nhwc_f32", a.padding[1], a.padding[2], a.padding[1], a.padding[2], a.size[1], a.size[2],
      a.stride[1], a.stride[2], a.dilation[1], a.dilation[2], n.C, n.C, n.C, -INFINITY, INFINITY, 0
    ))
  end,
})

bind("avg_pool2d", {
  values = finite "X",
  attrs = { ceil_mode = false, count_include_pad = false },
  supports = has_window,
  run = function(t, a, n)
    -- stylua: ignore
    return on_images(t, n, create(
      "average_pooling2d_nhwc_f32", a.padding[1], a.padding[2], a.padding[1], a.padding[2], a.size[1], a.size[2],
      a.stride[1], a.stride[2], n.C, n.C, n.C, -INFINITY, INFINITY, 0
    ))
  end,
})

bind("resize", {
  attrs = { mode = "bilinear" },
  run = function(t, a, n)
    local flags = a.align_corners and xnn.XNN_FLAG_ALIGN_CORNERS or 0
    return on_images(t, n, create("resize_bilinear2d_nhwc_f32", n.C, n.C, n.C, flags), n.OH, n.OW)
  end,
})
