-- The index of the stock operators. Each family is a module in this folder that returns its definitions by name, as
-- `operator` takes them. Nothing else is read until an operator is used.

local stock = {}

---In the order of the manual.
---@type { name: string, operators: string }[]
stock.families = {
  { name = "unary", operators = "abs clamp cos erf exp log rsqrt sin sqrt" },
  { name = "activations", operators = "elu gelu hardswish leaky_relu mish relu sigmoid silu softplus tanh" },
  { name = "binary", operators = "add div maximum minimum mul pow sub swiglu" },
  { name = "reductions", operators = "amax amin argmax cumsum logsumexp mean sum var" },
  { name = "softmax", operators = "log_softmax softmax" },
  { name = "sorting", operators = "sort topk" },
  { name = "norms", operators = "batch_norm group_norm layer_norm rms_norm" },
  { name = "products", operators = "gemm linear matmul" },
  { name = "convolutions", operators = "conv1d conv2d conv_transpose2d" },
  { name = "pools", operators = "avg_pool2d max_pool2d" },
  { name = "resize", operators = "resize" },
  { name = "attention", operators = "attention" },
  { name = "rope", operators = "rope" },
  { name = "indexing", operators = "embedding gather scatter_add" },
  { name = "layout", operators = "concat pad permute" },
  { name = "training", operators = "adamw cross_entropy mse_loss" },
  { name = "quantization", operators = "dequantize matmul_integer quantize" },
}

---@type table<string, string>
stock.family_of = {}
for _, family in ipairs(stock.families) do
  for name in family.operators:gmatch "%S+" do
    stock.family_of[name] = family.name
  end
end

return stock
