-- Sweeps PyTorch's CPU kernels against the stock operators. Each dtype is a kernel, named after it.
-- $OPERATORS may list some of them.

local fields = require "opsh.fields"
local stock = require "opsh.stock"

local py = python.load("kernels.py", { torch = true })

local DTYPES = { "float32", "bfloat16", "float16", "float64" }
local OTHER_DTYPES =
  { matmul_integer = { "uint8" }, dequantize = { "float32" }, quantize = { table.unpack(DTYPES, 1, 3) } }

-- Where PyTorch falls short of the default contract, by operator and dtype. faults.py shows each without opsh.
local ADDS_IN_HALF = { bfloat16 = { accumulator = "bfloat16" }, float16 = { accumulator = "float16" } }
local STEPS_IN_HALF = { float16 = { compute = "float16" } }
local PARTS_IN_HALF = { float16 = { compute = "float16", accumulator = "float32" } }
local NO_SPECIALS = { values = { X = { special = false } } }
local FINITE_FACTORS = { values = { X = { special = false }, Weight = { special = false } } }
local HAS_WEIGHT = {
  supports = function(t)
    return t.Weight ~= nil or t.Bias == nil
  end,
}

---Declines a call in which some weight meets only padding.
---@param image string the slot that the windows slide over
---@param windows string the slot that has an element for each window
---@return table contract
local function uses_every_tap(image, windows)
  local function supports(t, attrs)
    for axis = 1, t.X:rank() - 2 do
      local stride = attrs.stride[axis]
      for tap = 0, t.Weight:size(axis + 1) - 1 do
        local start = tap * attrs.dilation[axis] - attrs.padding[axis]
        local first_inside = math.max(-(start // stride), 0)
        if first_inside >= t[windows]:size(axis + 1) or start + first_inside * stride >= t[image]:size(axis + 1) then
          return false
        end
      end
    end
    return true
  end
  return { supports = supports }
end

local USES_EVERY_TAP = uses_every_tap("X", "dOut")
local MOST_STRIDED_FILTERS = 8192 -- the heap has been corrupted with 14,000
local EVERY_TAP_AND_FEW_FILTERS = {
  supports = function(t, attrs)
    local is_strided = math.max(table.unpack(attrs.stride)) > 1
    return USES_EVERY_TAP.supports(t, attrs) and not (is_strided and t.Weight:size(0) > MOST_STRIDED_FILTERS)
  end,
}
local RSTD_FITS = {
  supports = function(_, attrs)
    return attrs.eps > 1e-9
  end,
}
local WIDER_HEADS = {
  supports = function(t)
    return t.Q:size(3) > 1
  end,
}
local SOURCE_LIKE_INDEX = {
  supports = function(t)
    return table.concat(t.Source:shape(), " ") == table.concat(t.Index:shape(), " ")
  end,
}
local CONTRACTS = {
  attention_grad = { bfloat16 = WIDER_HEADS },
  avg_pool2d_grad = ADDS_IN_HALF,
  batch_norm_grad = { float16 = RSTD_FITS },
  conv1d = { bfloat16 = FINITE_FACTORS },
  conv1d_grad = { bfloat16 = EVERY_TAP_AND_FEW_FILTERS, float16 = ADDS_IN_HALF.float16 },
  conv2d = { bfloat16 = FINITE_FACTORS },
  conv2d_grad = { bfloat16 = EVERY_TAP_AND_FEW_FILTERS, float16 = ADDS_IN_HALF.float16 },
  conv_transpose2d = ADDS_IN_HALF,
  conv_transpose2d_grad = {
    bfloat16 = fields.merge(ADDS_IN_HALF.bfloat16, uses_every_tap("dOut", "X")),
  },
  cross_entropy = fields.merge(ADDS_IN_HALF, STEPS_IN_HALF),
  div_grad = STEPS_IN_HALF,
  embedding_grad = ADDS_IN_HALF,
  gelu = { float32 = NO_SPECIALS, bfloat16 = NO_SPECIALS },
  gemm_grad = PARTS_IN_HALF,
  group_norm_grad = { all = HAS_WEIGHT },
  layer_norm_grad = { bfloat16 = ADDS_IN_HALF.bfloat16, float16 = fields.merge(ADDS_IN_HALF.float16, RSTD_FITS) },
  log_softmax = STEPS_IN_HALF,
  logsumexp = STEPS_IN_HALF,
  matmul_grad = PARTS_IN_HALF,
  max_pool2d_grad = ADDS_IN_HALF,
  mse_loss = STEPS_IN_HALF,
  mul_grad = STEPS_IN_HALF,
  pow_grad = STEPS_IN_HALF,
  quantize = { all = { values = { X = { min = -1e7, special = false } } } },
  rsqrt_grad = STEPS_IN_HALF,
  scatter_add_grad = { all = SOURCE_LIKE_INDEX },
  swiglu_grad = STEPS_IN_HALF,
}

local function contract_of(name, dtype)
  return CONTRACTS[name] and (CONTRACTS[name][dtype] or CONTRACTS[name].all)
end

for name in (os.getenv "OPERATORS" or table.concat(fields.sorted_keys(stock.family_of), " ")):gmatch "%S+" do
  spec(name)
  for _, dtype in ipairs(OTHER_DTYPES[name] or DTYPES) do
    local own = { name = dtype, dtypes = { dtype }, run = py[name] }
    kernel(name)(fields.merge(own, contract_of(name, dtype)))
    if contract_of(name .. "_grad", dtype) then
      kernel(name .. "_grad")(fields.merge(own, contract_of(name .. "_grad", dtype)))
    end
    sweep(dtype) { kernel = dtype }
  end
end
