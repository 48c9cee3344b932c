-- Losses, and an optimizer's step.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"

local where = tensors.where

---Sweeps draw this label, and put `ignore_index` in its place.
local IGNORED = -1

---@param slot string
---@param shape integer[]
---@param wanted integer[]
---@param why string
local function check_shape(slot, shape, wanted, why)
  local is_same = #shape == #wanted
  for i, size in ipairs(wanted) do
    is_same = is_same and not common.differ(size, shape[i])
  end
  if not is_same then
    common.refuse("%s must have shape %s, %s, got %s", slot, wanted, why, shape)
  end
end

---@param x opsh.Tensor
---@return opsh.Tensor
local function flat(x)
  return x:reshape { x:numel() }
end

---@param target opsh.Tensor
---@param ignore_index integer
---@return opsh.Tensor classes to gather along axis 1, with 0 for those that are ignored
local function classes_of(target, ignore_index)
  local shape = target:shape()
  table.insert(shape, 2, 1)
  return where(target:eq(ignore_index), 0, target):reshape(shape)
end

---A masked target would make the whole loss infinite, and hide every other row.
---@param logits opsh.Tensor
---@param classes opsh.Tensor
---@return opsh.Tensor
local function unmask(logits, classes)
  if logits:isfinite():all() then
    return logits
  end
  local is_target = tensors.zeros(logits:shape(), "bool"):scatter_add(1, classes, tensors.ones(classes:shape(), "bool"))
  return where(is_target:ne(0) & ~logits:isfinite(), 0, logits)
end

---@param g opsh.Draw
---@return opsh.Values
---@return opsh.Attrs
local function draw_classification(g)
  local shape, ignore_index = { g:size { name = "N" }, g:size { name = "C", min = 1 } }, g:attr "ignore_index"
  for i = 3, g:rank("X", 2, 2) do
    shape[i] = g:size { name = "X " .. i - 1 }
  end
  local labels = { dtype = "int64", min = IGNORED, max = shape[2] - 1 }
  function labels.map(drawn)
    return where(drawn:eq(IGNORED), ignore_index, drawn)
  end
  local target, logits = g:tensor(common.resized(shape, 2), labels), { special = { -math.huge } }
  function logits.map(drawn)
    return unmask(drawn, classes_of(target, ignore_index))
  end
  return { X = g:tensor(shape, logits), Target = target }, { ignore_index = ignore_index }
end

---PyTorch moves M by a share of G - M, which must not overflow.
---@param drawn opsh.Tensor
---@return opsh.Tensor
local function halve(drawn)
  return drawn / 2
end

---@param default number
---@param ... number more choices
---@return table attribute
local function rate(default, ...)
  return { type = "float", default = default, choices = { default, ... } }
end

return {
  cross_entropy = {
    help = "The mean of -log_softmax(X) at Target, over the rows that are not ignored; NaN if there is none.",
    inputs = {
      { "X", help = "logits [N, C], or [N, C, ...] if a kernel's `shapes` ask for that" },
      { "Target", dtype = "int64", help = "classes, in the shape of X without C" },
    },
    outputs = { { "Out", help = "[1]" } },
    attrs = { ignore_index = { type = "int", default = -100, choices = { -100, 0, -1, 1, 255 } } },
    dtypes = common.FLOATS,
    infer = function(shapes)
      if #shapes.X < 2 or shapes.X[2] == 0 then
        common.refuse("X must have shape [N, C, ...] with at least one class, got %s", shapes.X)
      end
      check_shape("Target", shapes.Target, common.resized(shapes.X, 2), "that of X without C")
      return { 1 }
    end,
    reference = function(t, attrs)
      local classes, is_kept = classes_of(t.Target, attrs.ignore_index), flat(t.Target:ne(attrs.ignore_index))
      common.check_index(classes, t.X:size(1), "Target")
      local picked = flat(common.ops.log_softmax(t.X, { axis = 1 }):gather(1, classes))
      return -where(is_kept, picked, 0):sum(0, true) / is_kept:sum()
    end,
    grad = common.GRAD,
    generate = draw_classification,
    -- CIFAR-10, ImageNet, and the vocabularies of Llama 2, GPT-2 and Llama 3.
    models = {
      { N = 512, C = 10 },
      { N = 64, C = 1000 },
      { N = 8, C = 32000 },
      { N = 8, C = 50257 },
      { N = 3, C = 128256 },
    },
  },

  mse_loss = {
    help = "The mean of (X - Y)^2.",
    inputs = { "X", { "Y", help = "of the shape of X" } },
    outputs = { { "Out", help = "[1]" } },
    dtypes = common.FLOATS,
    infer = function(shapes)
      check_shape("Y", shapes.Y, shapes.X, "that of X")
      return { 1 }
    end,
    reference = function(t)
      local difference = flat(t.X - t.Y)
      return (difference * difference):mean(0, true)
    end,
    grad = common.GRAD,
    generate = function(g)
      local shape = g:shape("X", { min = 1 })
      return { X = g:tensor(shape, { special = { 0 / 0 } }), Y = g:tensor(shape) }
    end,
    -- A diffusion model's latents, and distilled hidden states.
    models = { { X = { 8, 4, 64, 64 } }, { X = { 128, 768 } } },
  },

  adamw = {
    help = "One step of Adam with decoupled weight decay.",
    inputs = {
      { "P", help = "the parameters" },
      { "G", help = "their gradient" },
      { "M", help = "the running mean of G" },
      { "V", help = "the running mean of G^2" },
    },
    outputs = { "POut", "MOut", "VOut" },
    attrs = {
      lr = rate(1e-3, 0.1, 3e-4),
      beta1 = rate(0.9, 0.5),
      beta2 = rate(0.999, 0.95),
      eps = rate(1e-8, 1e-5),
      weight_decay = rate(0.01, 0, 0.1),
      step = { type = "int", default = 1, help = "the number of this step, from 1" },
    },
    dtypes = common.FLOATS,
    infer = function(shapes, attrs)
      if attrs.step < 1 then
        common.refuse("step counts from 1, got %d", attrs.step)
      elseif not (attrs.beta1 >= 0 and attrs.beta1 < 1 and attrs.beta2 >= 0 and attrs.beta2 < 1) then
        common.refuse("beta1 and beta2 must be in [0, 1), got %g and %g", attrs.beta1, attrs.beta2)
      end
      for _, slot in ipairs { "G", "M", "V" } do
        check_shape(slot, shapes[slot], shapes.P, "that of P")
      end
      return shapes.P, shapes.P, shapes.P
    end,
    reference = function(t, a)
      local m = t.M * a.beta1 + t.G * (1 - a.beta1)
      local v = t.V * a.beta2 + t.G * t.G * (1 - a.beta2)
      local update = m / (1 - a.beta1 ^ a.step) / ((v / (1 - a.beta2 ^ a.step)):sqrt() + a.eps)
      return t.P * (1 - a.lr * a.weight_decay) - update * a.lr, m, v
    end,
    generate = function(g)
      local shape = g:shape "P"
      local step = g:attr("step", function()
        return g:size { name = "step", min = 1 }
      end)
      return {
        P = g:tensor(shape),
        G = g:tensor(shape, { special = { 0 / 0 }, map = halve }),
        M = g:tensor(shape, { map = halve }),
        V = g:tensor(shape, { min = 0 }),
      }, { step = step }
    end,
    -- GPT-2's attention output, and a norm's weight late in training.
    models = {
      { P = { 768, 768 }, lr = 6e-4, beta2 = 0.95, weight_decay = 0.1, step = 2000 },
      { P = { 4096 }, weight_decay = 0, step = 100000 },
    },
  },
}
