-- Normalizations. A variance is that of the population, and `eps` is added to it under the root.

local common = require "opsh.stock.common"

local WEIGHT, BIAS = { "Weight", optional = true }, { "Bias", optional = true }
local MEAN = { "Mean", optional = true, intermediate = true, help = "the mean of each row" }
local RSTD = { "Rstd", optional = true, intermediate = true, help = "the factor that normalizes each row" }

---A NaN must fill its own row or group, and no other. Methods differ in what they make of an infinity.
local VALUES = { special = { 0 / 0 } }
local MOST_RANK = 4
---Far past any layer. Towards 2^24 a running mean in float32 stops moving, and Welford's method with it.
local WIDEST_ROW = 1 << 21

---@param default number
---@return table attribute
local function eps(default)
  return { type = "float", default = default, choices = { 1e-5, 1e-6, 1e-3, 1e-12 } }
end

---@param x opsh.Tensor
---@param axes integer|integer[]
---@param attrs opsh.Attrs
---@return opsh.Tensor 1 over the root of the mean square
local function inverse_rms(x, axes, attrs)
  return 1 / ((x * x):mean(axes, true) + attrs.eps):sqrt()
end

---@param x opsh.Tensor
---@param axes integer|integer[]
---@param attrs opsh.Attrs
---@return opsh.Tensor normalized
---@return opsh.Tensor mean
---@return opsh.Tensor rstd
local function standardize(x, axes, attrs)
  local mean = x:mean(axes, true)
  local deviation = x - mean
  local rstd = inverse_rms(deviation, axes, attrs)
  return deviation * rstd, mean, rstd
end

---@param x opsh.Tensor
---@param t opsh.Values
---@param shape integer[] in which Weight and Bias broadcast to x
---@return opsh.Tensor
local function affine(x, t, shape)
  x = t.Weight and x * t.Weight:reshape(shape) or x
  return t.Bias and x + t.Bias:reshape(shape) or x
end

-- Over the last axis

---@param shapes opsh.Shapes
---@return integer[] out
---@return integer[] statistic
---@return integer[] statistic
local function infer_rows(shapes)
  local statistic = common.resized(shapes.X, #shapes.X, 1)
  return shapes.X, statistic, statistic
end

---@param width integer
---@param rows integer
---@param epsilon number
---@return table model
local function rows_of(width, rows, epsilon)
  return { ["..."] = { rows }, N = width, eps = epsilon, Weight = true }
end

-- Over channels

---@param shapes opsh.Shapes
---@return integer channels
local function check_channels(shapes)
  if #shapes.X < 2 then
    common.refuse("X must have shape [N, C, ...], got %s", shapes.X)
  end
  for _, slot in ipairs { "Weight", "Bias" } do
    local shape = shapes[slot]
    if shape and (#shape ~= 1 or common.differ(shape[1], shapes.X[2])) then
      common.refuse("%s must have shape [C] with C = %d, got %s", slot, shapes.X[2], shape)
    end
  end
  return shapes.X[2]
end

---@param shape integer[]
---@return integer the elements of one channel of one sample; negative if that is unknown
local function area_of(shape)
  local area = 1
  for i = 3, #shape do
    area = math.min(area, shape[i]) < 0 and -1 or area * shape[i]
  end
  return area
end

---@param t opsh.Values
---@param normalize fun(x: opsh.Tensor): opsh.Tensor given X as [N, C, area]
---@return opsh.Tensor
local function by_channel(t, normalize)
  local shape = t.X:shape()
  local flat = { shape[1], shape[2], area_of(shape) }
  return affine(normalize(t.X:reshape(flat)):reshape(flat), t, { shape[2], 1 }):reshape(shape)
end

---@param g opsh.Draw
---@param channels integer
---@param least_batch fun(area: integer): integer
---@return opsh.Values
local function draw_channels(g, channels, least_batch)
  local shape = { 1, channels }
  for back = 1, g:rank("X", 2, MOST_RANK) - 2 do
    table.insert(shape, 3, g:size { name = "X -" .. back, min = 1 })
  end
  shape[1] = g:size { name = "N", min = least_batch(area_of(shape)) }
  return {
    X = g:tensor(shape, VALUES),
    Weight = g:has "Weight" and g:tensor { channels } or nil,
    Bias = g:has "Bias" and g:tensor { channels } or nil,
  }
end

---@param side integer
---@param model table
---@return table model of square feature maps
local function maps_of(side, model)
  model["X rank"], model["X -1"], model["X -2"] = 4, side, side
  return model
end

return {
  layer_norm = {
    help = "Each row of the last axis brought to mean 0 and variance 1, times Weight, plus Bias.",
    inputs = { "X", WEIGHT, BIAS },
    outputs = { "Out", MEAN, RSTD },
    attrs = { eps = eps(1e-5) },
    dtypes = common.FLOATS,
    shapes = { X = { "...", "N" }, Weight = { "N" }, Bias = { "N" } },
    sizes = { N = { min = 1, max = WIDEST_ROW } },
    values = { X = VALUES },
    infer = infer_rows,
    reference = function(t, attrs)
      local normalized, mean, rstd = standardize(t.X, -1, attrs)
      return affine(normalized, t, { -1 }), mean, rstd
    end,
    grad = common.GRAD,
    -- BERT, GPT-2 XL, Falcon and GPT-3.
    models = { rows_of(768, 128, 1e-12), rows_of(1600, 64, 1e-5), rows_of(4544, 7, 1e-5), rows_of(12288, 3, 1e-5) },
  },

  rms_norm = {
    help = "Each row of the last axis over sqrt(its mean square + `eps`), times Weight.",
    inputs = { "X", WEIGHT },
    outputs = { "Out", RSTD },
    attrs = { eps = eps(1e-6) },
    dtypes = common.FLOATS,
    shapes = { X = { "...", "N" }, Weight = { "N" } },
    sizes = { N = { min = 1 } },
    values = { X = VALUES },
    infer = infer_rows,
    reference = function(t, attrs)
      local rstd = inverse_rms(t.X, -1, attrs)
      return affine(t.X * rstd, t, { -1 }), rstd
    end,
    grad = common.GRAD,
    -- Qwen 3's heads, Gemma 2, Llama 2 and DeepSeek V3.
    models = { rows_of(128, 1024, 1e-6), rows_of(2304, 64, 1e-6), rows_of(4096, 33, 1e-5), rows_of(7168, 7, 1e-6) },
  },

  group_norm = {
    help = "Each sample's groups of channels brought to mean 0 and variance 1, times Weight, plus Bias.",
    inputs = { { "X", help = "[N, C, ...]; Weight and Bias are [C]" }, WEIGHT, BIAS },
    outputs = { "Out" },
    attrs = { eps = eps(1e-5), groups = { type = "int", choices = { 1, 2, 3, 4, 8, 32 }, help = "divides C" } },
    dtypes = common.FLOATS,
    infer = function(shapes, attrs)
      local channels = check_channels(shapes)
      if attrs.groups < 1 or channels ~= -1 and channels % attrs.groups ~= 0 then
        common.refuse("groups must be a positive divisor of the %d channels, got %d", channels, attrs.groups)
      end
      return shapes.X
    end,
    reference = function(t, attrs)
      return by_channel(t, function(x)
        return (standardize(x:reshape { x:size(0), attrs.groups, x:size(1) // attrs.groups * x:size(2) }, -1, attrs))
      end)
    end,
    grad = common.GRAD,
    generate = function(g)
      local groups = g:attr "groups"
      local inputs = draw_channels(g, groups * g:size { name = "Members", min = 1 }, function()
        return 0
      end)
      return inputs, { groups = groups }
    end,
    -- Stable Diffusion's U-Net and decoder, and an instance norm.
    models = {
      maps_of(32, { N = 1, groups = 32, Members = 10, eps = 1e-5 }),
      maps_of(64, { N = 1, groups = 32, Members = 4, eps = 1e-6 }),
      maps_of(28, { N = 2, groups = 64, Members = 1, eps = 1e-5 }),
    },
  },

  batch_norm = {
    help = "Each channel brought to mean 0 and variance 1 over the batch, as in training, times Weight, plus Bias.",
    inputs = { { "X", help = "[N, C, ...]; Weight and Bias are [C]" }, WEIGHT, BIAS },
    outputs = { "Out" },
    attrs = { eps = eps(1e-5) },
    dtypes = common.FLOATS,
    infer = function(shapes)
      check_channels(shapes)
      if shapes.X[1] == 1 and area_of(shapes.X) == 1 then
        common.refuse("X must have more than one value in each channel, got shape %s", shapes.X)
      end
      return shapes.X
    end,
    reference = function(t, attrs)
      return by_channel(t, function(x)
        return (standardize(x, { 0, 2 }, attrs))
      end)
    end,
    grad = common.GRAD,
    generate = function(g)
      return draw_channels(g, g:size { name = "C", min = 1 }, function(area)
        return area == 1 and 2 or 1
      end)
    end,
    -- ResNet's first and last stages, and MobileNet.
    models = {
      maps_of(56, { N = 2, C = 64, eps = 1e-5 }),
      maps_of(7, { N = 4, C = 2048, eps = 1e-5 }),
      maps_of(14, { N = 8, C = 96, eps = 1e-3 }),
    },
  },
}
