-- Scaled dot-product attention, a run of queries at a time.
--
-- The steps are those of flash attention, which divides last. Its roundings cover those of the textbook order too.

local common = require "opsh.stock.common"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

---A mask's finite elements stay within this. Far beyond it, a kernel that works in powers of 2 overflows.
local LARGEST_BIAS = 3e4

---@param shapes opsh.Shapes
---@return integer[]
local function attended_shape(shapes)
  local batch, heads, length = table.unpack(shapes.Q)
  local shared, scores = shapes.K[2], { batch, heads, length, shapes.K[3] }
  if heads ~= -1 and shared ~= -1 and heads % shared ~= 0 then
    common.refuse("the heads of Q must be a multiple of those of K and V, got %d and %d", heads, shared)
  elseif shapes.Mask and not common.broadcasts_to(shapes.Mask, scores) then
    common.refuse("Mask must broadcast to the scores' shape %s, got %s", scores, shapes.Mask)
  end
  return { batch, heads, length, shapes.V[4] }
end

---The heads that share a matrix are multiplied as one, so that it is never repeated.
---@param rows opsh.Tensor [batch, heads, length, terms]
---@param shared opsh.Tensor [batch, fewer heads, terms, columns]
---@return opsh.Tensor [batch, heads, length, columns]
local function multiply_grouped(rows, shared)
  local batch, heads, length, terms = table.unpack(rows:shape())
  local stacked = rows:reshape { batch, shared:size(1), heads // shared:size(1) * length, terms }
  return stacked:matmul(shared):reshape { batch, heads, length, shared:size(3) }
end

---@param scores opsh.Tensor of the queries from `from` on
---@param mask? opsh.Tensor
---@param is_causal boolean
---@param from integer
---@return opsh.Tensor
local function apply_masks(scores, mask, is_causal, from)
  local length = scores:size(2)
  if mask then
    scores = scores + (mask:rank() > 1 and mask:size(-2) > 1 and mask:slice(-2, from, from + length) or mask)
  end
  if not is_causal then
    return scores
  end
  local queries = tensors.arange(length, "int64"):reshape { length, 1 } + from
  return tensors.where(tensors.arange(scores:size(3), "int64"):le(queries), scores, -math.huge)
end

---@param scores opsh.Tensor
---@param v opsh.Tensor
---@return opsh.Tensor
local function weigh(scores, v)
  if v:size(2) == 0 then
    return multiply_grouped(scores, v)
  end
  local top = scores:max(-1, true):detach()
  local is_blind = top:eq(-math.huge)
  local weights = (scores - tensors.where(is_blind, 0, top)):exp()
  return multiply_grouped(weights, v) / tensors.where(is_blind, 1, weights:sum(-1, true))
end

---@param t opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Tensor
local function attend(t, attrs)
  local batch, heads, length, size = table.unpack(t.Q:shape())
  local scale, keys, parts = attrs.scale ~= 0 and attrs.scale or 1 / math.sqrt(size), t.K:transpose(), {}
  for from, to in common.runs(length, batch * heads * t.K:size(2), t.Q:numel() + t.K:numel()) do
    -- The factor of 1 stands for the rounding in a kernel that scales its queries, and not its scores.
    local scores = multiply_grouped(t.Q:slice(2, from, to) * 1, keys) * scale
    table.insert(parts, weigh(apply_masks(scores, t.Mask, attrs.causal, from), t.V))
  end
  return parts[2] and tensors.concat(parts, 2) or parts[1]
end

---@param g opsh.Draw
---@param scores integer[] their shape
---@return opsh.Tensor minus infinity in runs, blocks and whole rows; elsewhere 0, or a bias
local function draw_mask(g, scores)
  local shape, largest = g:broadcast("Mask", scores, 2), g:choose { 0, LARGEST_BIAS }
  local function limit(drawn)
    local wide = drawn:to "float64"
    return tensors.where(wide:isfinite(), wide:clamp(-largest, largest), wide):to(drawn:dtype())
  end
  return g:tensor(shape, { special = values.DTYPES[g.dtype].has_infinity and { -math.huge } or nil, map = limit })
end

---@param g opsh.Draw
---@return opsh.Values
local function generate(g)
  local batch = g:size { name = "B", likely = { 1, 1, 2, false } }
  local shared = g:size { name = "KVHeads", min = 1, likely = { 1, 2, false } }
  local heads = shared * g:size { name = "Group", min = 1, likely = { 1, 1, 2, false } }
  local length = g:size { name = "L", likely = { 1, false, false, false } }
  local keys = g:size { name = "S", min = 1, likely = { length, false, false } }
  local size = g:size { name = "D", min = 1 }
  local value_size = g:choose { true, true, true, false } and size or g:size { name = "DV", min = 1 }
  return {
    Q = g:tensor { batch, heads, length, size },
    K = g:tensor { batch, shared, keys, size },
    V = g:tensor { batch, shared, keys, value_size },
    Mask = g:has "Mask" and draw_mask(g, { batch, heads, length, keys }) or nil,
  }
end

---@param model table<string, any>
---@return table<string, any>
local function sequence(model)
  return fields.merge({ B = 1, Group = 1, scale = 0 }, model)
end

local attention = {
  help = "softmax(scale Q K^T + Mask) V. K and V may have fewer heads than Q. A wholly masked row gives 0.",
  inputs = {
    "Q",
    { "K", help = "each of its heads serves H / KVHeads consecutive heads of Q" },
    "V",
    { "Mask", optional = true, help = "broadcasts to [B, H, L, S]; it has no gradient" },
  },
  outputs = { "Out" },
  attrs = {
    causal = { type = "bool", default = false, choices = { false, true }, help = "query i sees keys 0 to i" },
    scale = { type = "float", default = 0, choices = { 0, 0.3, 1 }, help = "0 stands for 1 / sqrt(D)" },
  },
  dtypes = common.FLOATS,
  shapes = {
    Q = { "B", "H", "L", "D" },
    K = { "B", "KVHeads", "S", "D" },
    V = { "B", "KVHeads", "S", "DV" },
    Out = { "B", "H", "L", "DV" },
  },
  sizes = { KVHeads = { min = 1 }, D = { min = 1 } },
  infer = attended_shape,
  reference = attend,
  grad = { needs = "all", wrt = { "Q", "K", "V" } },
  generate = generate,
  models = {
    sequence { KVHeads = 2, L = 197, S = 197, D = 64, causal = false }, -- ViT
    sequence { KVHeads = 1, L = 520, S = 520, D = 80, causal = true }, -- Phi-2
    sequence { KVHeads = 1, Group = 4, L = 1, S = 4200, D = 128, causal = false }, -- Llama 3, decoding
    sequence { KVHeads = 1, Group = 8, L = 40, S = 300, D = 256, causal = true }, -- Gemma
    sequence { KVHeads = 8, L = 256, S = 77, D = 40, causal = false }, -- Stable Diffusion, attending to its prompt
  },
}

return { attention = attention }
