-- `heatmap`: a tensor drawn in the terminal, its last axis across and the others down.

local pattern = require "opsh.verdict.pattern"
local system = require "opsh.core.system"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local heatmap = {}

local SHADES = ".,:-=+*#%@"
local COLOURS = { 53, 54, 61, 25, 31, 37, 72, 113, 185, 226 } -- of the terminal's 256, from dark to light
local NOT_FINITE_COLOUR = 196
local WIDE_CELLS_UP_TO = 32

---@return boolean
local function has_colour()
  return system.is_terminal(1) and os.getenv "TERM" ~= "dumb" and (os.getenv "NO_COLOR" or "") == ""
end

---@param mark string
---@param level? integer nil for a value that is not finite
---@param width integer
---@return string
local function paint(mark, level, width)
  if not has_colour() then
    return mark:rep(width)
  end
  return ("\27[97;48;5;%dm%s\27[0m"):format(COLOURS[level] or NOT_FINITE_COLOUR, (level and " " or mark):rep(width))
end

---@param level integer
---@param width integer
---@return string
local function shade(level, width)
  return paint(SHADES:sub(level, level), level, width)
end

---@param value number
---@param range { low: number, high: number }
---@param width integer
---@return string
local function cell(value, range, width)
  if value ~= value or math.abs(value) == math.huge then
    return paint(value ~= value and "N" or "I", nil, width)
  end
  -- In halves, since the whole range may overflow.
  local span = range.high / 2 - range.low / 2
  local share = span > 0 and (value / 2 - range.low / 2) / span or 0
  return shade(math.min(#SHADES, math.floor(share * #SHADES) + 1), width)
end

---Where a cell stands for several elements, it shows the one farthest from the mean, so no outlier is hidden.
---@param wide opsh.Tensor float64
---@param mean number
---@return opsh.Heat
local function pool(wide, mean)
  local heat, negated = pattern.heat("", wide), pattern.heat("", -wide).cells
  for i, highest in ipairs(heat.cells) do
    heat.cells[i] = mean + negated[i] > highest - mean and -negated[i] or highest
  end
  return heat
end

---@param range { low: number, high: number }
---@param is_finite boolean whether every element is
---@return string
local function legend(range, is_finite)
  local shades = {}
  for level = 1, #SHADES do
    shades[level] = shade(level, 1)
  end
  local scale = range.low <= range.high and ("%.4g %s %.4g"):format(range.low, table.concat(shades), range.high)
  return (scale or "no finite value") .. (is_finite and "" or "; N is NaN, I is infinite")
end

---@param source opsh.Tensor not empty
---@param title string
function heatmap.draw(source, title)
  local wide = source:to "float64"
  local finite = wide:isfinite()
  local range = { low = tensors.where(finite, wide, math.huge):min() }
  range.high = tensors.where(finite, wide, -math.huge):max()
  local heat = pool(wide, tensors.where(finite, wide, 0):mean())
  local width, rows = heat.columns <= WIDE_CELLS_UP_TO and 2 or 1, wide:numel() // (heat.shape[#heat.shape] or 1)
  print(title .. (#heat.cells < wide:numel() and (", pooled to %d by %d"):format(heat.rows, heat.columns) or ""))
  for row = 0, heat.rows - 1 do
    local cells = {}
    for column = 1, heat.columns do
      cells[column] = cell(heat.cells[row * heat.columns + column], range, width)
    end
    print(("%" .. #tostring(rows - 1) .. "d |%s|"):format(rows * row // heat.rows, table.concat(cells)))
  end
  print(legend(range, finite:all()))
end

---@param source any a tensor, or nested lists
function heatmap.heatmap(source)
  source = type(source) == "table" and tensors.construct(nil, source) or source
  if not tensors.is_tensor(source) then
    require("opsh.source").raise(nil, "heatmap takes a tensor, got %s", values.describe(source))
  elseif source:numel() == 0 then
    print(values.describe(source) .. " has no elements")
  else
    heatmap.draw(source, values.describe(source))
  end
end

return heatmap
