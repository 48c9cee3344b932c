-- Tensors as text, laid out as NumPy does: aligned on the point, wrapped, and shortened when large.

local core = require "opsh.core.tensor"

local printing = {}

local WIDTH = 80
local SHOWN_IN_FULL = 1000
local EDGE = 3 -- items shown at each end of a shortened axis
local MOST_DECIMALS = 8
local LISTED_IN_FULL = 12
local GAP = "..."
local OPENING = "tensor("

---The indices to show along an axis, with GAP in place of the rest.
---@param size integer
---@param edge integer
---@return (integer|string)[]
local function shown_indices(size, edge)
  local indices = {}
  local shortened = size > 2 * edge
  for index = 0, (shortened and edge or size) - 1 do
    indices[#indices + 1] = index
  end
  if shortened then
    indices[#indices + 1] = GAP
    for index = size - edge, size - 1 do
      indices[#indices + 1] = index
    end
  end
  return indices
end

---How many items to show at each end of an axis. Many short axes call for fewer than usual.
---@param shape integer[]
---@return integer
local function edge_for(shape)
  for _, edge in ipairs { SHOWN_IN_FULL, EDGE, 2 } do
    local count = 1
    for _, size in ipairs(shape) do
      count = count * math.min(size, 2 * edge)
    end
    if count <= SHOWN_IN_FULL * (edge == SHOWN_IN_FULL and 1 or 2) then
      return edge
    end
  end
  return 1
end

---Nested lists whose leaves are positions in `texts`, to which the shown elements are added.
---@param source opsh.Tensor
---@param texts string[]
---@return table|integer
local function collect(source, texts)
  local shape = source:shape()
  local edge = edge_for(shape)
  local function visit(axis, position)
    if axis > #shape then
      texts[#texts + 1] = core.element_text(source, position)
      return #texts
    end
    local items = {}
    for i, index in ipairs(shown_indices(shape[axis], edge)) do
      items[i] = index == GAP and GAP or visit(axis + 1, position * shape[axis] + index)
    end
    return items
  end
  return visit(1, 0)
end

---@param texts string[]
---@return boolean
local function needs_exponents(texts)
  local least, most = math.huge, 0.0
  for _, text in ipairs(texts) do
    local size = math.abs(tonumber(text) or 0)
    if size > 0 then
      least, most = math.min(least, size), math.max(most, size)
    end
  end
  return most >= 1e8 or least < 1e-4 or most / least > 1e3
end

---Splits a number at its point, with no trailing zeros.
---@param value number
---@param style "e"|"f"
---@return string whole, string decimals, string exponent
local function split(value, style)
  local whole, decimals, exponent = ("%." .. MOST_DECIMALS .. style):format(value):match "^(%-?%d+)%D+(%d+)(.*)$"
  return whole, decimals:gsub("0+$", ""), exponent
end

---Rewrites floats so that their points line up once they are set flush right.
---@param texts string[]
local function align_points(texts)
  local style = needs_exponents(texts) and "e" or "f"
  local parts, most_decimals, longest_exponent = {}, 0, 0
  for i, text in ipairs(texts) do
    local value = tonumber(text)
    if value then
      parts[i] = { split(value, style) }
      most_decimals = math.max(most_decimals, #parts[i][2])
      longest_exponent = math.max(longest_exponent, #parts[i][3])
    end
  end
  for i, part in pairs(parts) do
    local whole, decimals, exponent = table.unpack(part)
    local padding = (style == "e" and "0" or " "):rep(most_decimals - #decimals)
    exponent = exponent:sub(1, 2) .. ("0"):rep(longest_exponent - #exponent) .. exponent:sub(3)
    texts[i] = whole .. "." .. decimals .. padding .. exponent
  end
end

---@param texts string[]
local function set_flush_right(texts)
  local width = 0
  for _, text in ipairs(texts) do
    width = math.max(width, #text)
  end
  for i, text in ipairs(texts) do
    texts[i] = (" "):rep(width - #text) .. text
  end
end

---@param words string[]
---@param indent integer
---@param reserved integer columns for what may follow the last word of a line
---@return string
local function wrapped(words, indent, reserved)
  local pieces, column = { words[1] }, indent + #words[1]
  for i = 2, #words do
    local fits = column + 2 + #words[i] + reserved <= WIDTH
    pieces[i] = (fits and ", " or ",\n" .. (" "):rep(indent)) .. words[i]
    column = (fits and column + 2 or indent) + #words[i]
  end
  return table.concat(pieces)
end

---@param node any a result of `collect`
---@param texts string[]
---@param depth integer the lists around this node
---@param rank integer
---@return string
local function render(node, texts, depth, rank)
  if type(node) ~= "table" then
    return texts[node] or GAP
  end
  local items = {}
  for i, child in ipairs(node) do
    items[i] = render(child, texts, depth + 1, rank)
  end
  local indent, below = #OPENING + depth + 1, rank - depth - 1
  if below == 0 then
    return "[" .. wrapped(items, indent, rank + 1) .. "]"
  end
  return "[" .. table.concat(items, "," .. ("\n"):rep(below) .. (" "):rep(indent)) .. "]"
end

---@param items any[]
---@return string[]
local function shortened(items)
  local texts = {}
  for i, index in ipairs(shown_indices(#items, #items > LISTED_IN_FULL and EDGE or LISTED_IN_FULL)) do
    texts[i] = index == GAP and GAP or tostring(items[index + 1])
  end
  return texts
end

---@param source opsh.Tensor
---@return string
local function properties(source)
  local text = ("dtype=%s, shape=[%s]"):format(source:dtype(), table.concat(source:shape(), ", "))
  local levels = {}
  for i, lengths in ipairs(source:lengths() or {}) do
    levels[i] = "[" .. table.concat(shortened(lengths), ", ") .. "]"
  end
  return #levels > 0 and ("%s, lengths=[%s]"):format(text, table.concat(levels, ", ")) or text
end

---@param source opsh.Tensor
---@return string
local function elements(source)
  if source:numel() == 0 then
    return "[]"
  end
  local texts = {}
  local tree = collect(source, texts)
  if core.dtype_info(source:dtype()).kind == "float" then
    align_points(texts)
  end
  set_flush_right(texts)
  return render(tree, texts, 0, source:rank())
end

---@param source opsh.Tensor
---@return string
function printing.tensor(source)
  local body, rest = OPENING .. elements(source) .. ",", properties(source) .. ")"
  local last_line = #body:reverse():match "^[^\n]*"
  return body .. (last_line + 1 + #rest <= WIDTH and " " or "\n" .. (" "):rep(#OPENING)) .. rest
end

---@param source opsh.Array
---@return string
function printing.array(source)
  local tensors = {}
  for i = 1, #source do
    tensors[i] = source:get(i - 1)
  end
  local body = table.concat(shortened(tensors), ",\n"):gsub("\n([^\n])", "\n       %1")
  return ("array([%s], length=%d)"):format(body, #source)
end

return printing
