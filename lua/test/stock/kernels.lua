-- Binds C kernels to stock operators. FAULTY=1 plants the faults, LARGEST keeps the sweeps small, and DTYPE is how the
-- tensors are stored; the arithmetic is float32 in any case.

local c = native.load { "kernels.c", "layers.c" }
local faulty, largest = os.getenv "FAULTY" ~= nil, tonumber(os.getenv "LARGEST" or "")
local dtype = os.getenv "DTYPE" or "float32"

local function in_float32(op, run)
  return dtype == "float32" and run
    or function(t, attrs, n)
      local wide = {}
      for name, slot in pairs(t) do
        wide[name] = slot:dtype() == dtype and slot:to "float32" or slot
      end
      run(wide, attrs, n)
      for _, slot in ipairs(ops[op].outputs) do
        if t[slot.name] and not slot.dtype then
          t[slot.name]:assign(require("opsh.core.tensor").rounded(wide[slot.name], dtype))
        end
      end
    end
end

local function bind(op, contract, run, run_gradient)
  contract.name, contract.dtypes, contract.run = "mine", { dtype }, in_float32(op, run)
  kernel(op)(contract)
  if run_gradient and not faulty then
    kernel(op .. "_grad") { name = "mine", run = in_float32(op .. "_grad", run_gradient) }
  end
  spec(op)
  sweep "all" { largest = largest }
end

local function rows()
  return { shapes = { X = { "M", "N" } }, attrs = { axis = -1 } }
end

bind("softmax", rows(), function(t, _, n)
  c.softmax(t.X, t.Out, n.M, n.N, faulty)
end, function(t, _, n)
  c.softmax_grad(t.Out, t.dOut, t.dX, n.M, n.N)
end)

bind("logsumexp", rows(), function(t, _, n)
  c.logsumexp(t.X, t.Out, n.M, n.N, faulty)
end, function(t, _, n)
  c.logsumexp_grad(t.X, t.Out, t.dOut, t.dX, n.M, n.N)
end)

bind("var", rows(), function(t, attrs, n)
  c.var(t.X, t.Out, n.M, n.N, attrs.correction, faulty)
end)

local NORM = { X = { "M", "N" }, Weight = { "N" }, Bias = false, Mean = { "M" }, Rstd = { "M" } }
bind("layer_norm", { shapes = NORM }, function(t, attrs, n)
  c.layer_norm(t.X, t.Weight, t.Out, t.Mean, t.Rstd, n.M, n.N, attrs.eps, faulty)
end, function(t, _, n)
  c.layer_norm_grad(t.X, t.Weight, t.Mean, t.Rstd, t.dOut, t.dX, t.dWeight, n.M, n.N)
end)

bind("group_norm", { shapes = { X = { "N", "C", "L" }, Weight = false, Bias = false } }, function(t, attrs, n)
  c.group_norm(t.X, t.Out, n.N * attrs.groups, n.C // attrs.groups * n.L, attrs.eps, faulty)
end)

bind("scatter_add", { shapes = { X = { "N" }, Index = { "P" } } }, function(t, _, n)
  c.scatter_add(t.X, t.Index, t.Source, t.Out, n.N, n.P, faulty)
end)

bind("cross_entropy", {}, function(t, attrs)
  c.cross_entropy(t.X, t.Target, t.Out, t.X:size(0), t.X:size(1), attrs.ignore_index, faulty)
end)

bind("softplus", { shapes = { X = { "N" } } }, function(t, _, n)
  c.softplus(t.X, t.Out, n.N, faulty)
end)

bind("elu", { shapes = { X = { "N" } } }, function(t, attrs, n)
  c.elu(t.X, t.Out, n.N, attrs.alpha, faulty)
end)

bind("adamw", { shapes = { P = { "N" } } }, function(t, attrs, n)
  c.adamw(t.P, t.G, t.M, t.V, t.POut, t.MOut, t.VOut, n.N, attrs, faulty)
end)

bind("topk", { shapes = { X = { "N" } } }, function(t, attrs, n)
  c.topk(t.X, t.Out, t.Index, n.N, attrs.k, faulty)
end)

local function attention_arguments(t, attrs, n)
  local problem = { heads = n.B * n.H, group = n.H // n.KVHeads, length = n.L, keys = n.S, size = n.D }
  problem.value_size, problem.causal, problem.scale = n.DV, attrs.causal, attrs.scale ~= 0 and attrs.scale or n.D ^ -0.5
  return { problem, t.Q, t.K, t.V, t.Mask and t.Mask:broadcast_to { n.B, n.H, n.L, n.S } }
end

bind("attention", {}, function(t, attrs, n)
  local problem, q, k, v, mask = table.unpack(attention_arguments(t, attrs, n), 1, 5)
  c.attention(problem, q, k, v, mask, t.Out, faulty)
end, function(t, attrs, n)
  local problem, q, k, v, mask = table.unpack(attention_arguments(t, attrs, n), 1, 5)
  t.dQ:assign(0)
  t.dK:assign(0)
  t.dV:assign(0)
  c.attention_grad(problem, q, k, v, mask, t.Out, t.dOut, t.dQ, t.dK, t.dV)
end)

bind("rope", { attrs = { interleaved = true } }, function(t, attrs, n)
  c.rope(t.X, t.Out, n.B * n.H * n.L, n.L, n.D, attrs.offset, attrs.base, 1, faulty)
end, function(t, attrs, n)
  c.rope(t.dOut, t.dX, n.B * n.H * n.L, n.L, n.D, attrs.offset, attrs.base, -1, false)
end)

bind("resize", { attrs = { align_corners = false } }, function(t, attrs, n)
  c.resize(t.X, t.Out, n.N * n.C, n.H, n.W, attrs.size, attrs.mode == "bilinear", faulty)
end, function(t, attrs, n)
  t.dX:assign(0)
  c.resize_grad(t.dOut, t.dX, n.N * n.C, n.H, n.W, attrs.size, attrs.mode == "bilinear")
end)

bind("quantize", {}, function(t, attrs)
  c.quantize(t.X, t.Out, t.X:numel(), attrs.scale, attrs.zero_point, faulty)
end)
