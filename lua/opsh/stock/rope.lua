-- Rotary position embedding.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"
local trace = require "opsh.trace"

---A kernel may round the ratio of two frequencies and multiply by it again and again, as ggml does. It may hold an
---angle in float32, which at a large offset is off by far more than a rounding of the result.
---@param length integer
---@param size integer
---@param attrs opsh.Attrs
---@return opsh.Tensor cosines [length, size / 2]
---@return opsh.Tensor sines
local function turns(length, size, attrs)
  return trace.in_full_width(function()
    local ratio = tensors.full({}, attrs.base) ^ (-2 / size)
    local positions = (tensors.arange(length, "int64") + attrs.offset):reshape { length, 1 }
    local angles = positions * ratio ^ tensors.arange(size // 2, "int64")
    return angles:cos(), angles:sin()
  end)
end

---@param t opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Tensor
local function rotate(t, attrs)
  local batch, heads, length, size = table.unpack(t.X:shape())
  local cos, sin = turns(length, size, attrs)
  local planes, axis = batch * heads, attrs.interleaved and 3 or 2
  local paired = t.X:reshape(attrs.interleaved and { planes, length, size // 2, 2 } or { planes, length, 2, size // 2 })
  local a, b, half = paired:take(axis, 0), paired:take(axis, 1), common.resized(paired:shape(), axis + 1, 1)
  local first, second = a * cos - b * sin, b * cos + a * sin
  return tensors.concat({ first:reshape(half), second:reshape(half) }, axis):reshape(t.X:shape())
end

---@param g opsh.Draw
---@return opsh.Values
---@return opsh.Attrs
local function generate(g)
  local shape = {
    g:size { name = "B", likely = { 1, 2, false } },
    g:size { name = "H", min = 1 },
    g:size { name = "L", likely = { 1, false, false, false } },
    g:size { name = "D", min = 2, multiple = 2 },
  }
  local offset = g:attr("offset", function()
    return g:size { name = "offset", likely = { 0, false, false, 500 } }
  end)
  return { X = g:tensor(shape) }, { offset = offset }
end

local rope = {
  help = "Rotary position embedding: pair i of row l turns by (offset + l) base^(-2i / D).",
  inputs = { "X" },
  outputs = { "Out" },
  attrs = {
    offset = { type = "int", default = 0, help = "the position of the first row" },
    base = { type = "float", default = 10000, choices = { 10000, 500000, 1000000, 100 } },
    interleaved = {
      type = "bool",
      default = false,
      choices = { false, true },
      help = "pair i is elements 2i and 2i + 1, and not i and i + D / 2",
    },
  },
  dtypes = common.FLOATS,
  shapes = { X = { "B", "H", "L", "D" }, Out = { "B", "H", "L", "D" } },
  sizes = { D = { min = 2, multiple = 2 } },
  infer = function(shapes, attrs)
    if not (attrs.base > 0) then
      common.refuse("base must be positive, got %s", attrs.base)
    end
    return shapes.X
  end,
  reference = rotate,
  grad = common.GRAD,
  generate = generate,
  models = {
    { B = 1, H = 8, L = 512, D = 128, offset = 0 }, -- Llama, on a prompt
    { B = 4, H = 32, L = 1, D = 128, offset = 8191 }, -- and decoding
    { B = 2, H = 14, L = 1, D = 64, offset = 131071 }, -- Qwen, at the end of its context
    { B = 1, H = 8, L = 16, D = 256, offset = 4090 }, -- Gemma
  },
}

return { rope = rope }
