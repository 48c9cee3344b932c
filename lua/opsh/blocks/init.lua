-- Block formats: values packed a block at a time along the last axis. A definition works on a matrix with one block in
-- each row; the format that is made from it takes any shape, and checks what goes in and what comes out.

local fields = require "opsh.fields"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"

local blocks = {}

---@class opsh.BlockDefinition: opsh.given.FormatDefinition
---@field scales? opsh.BlockScale[] a stock format's, in the order of their offsets
---@field offsets? fun(blocks: opsh.Tensor): opsh.Tensor [n, groups] what a stock format takes from its scaled codes
---@field complete? fun(blocks: opsh.Tensor): opsh.Tensor makes drawn bytes consistent

---@class opsh.BlockFormat
---@field name string
---@field block integer
---@field bytes integer
---@field decode fun(bytes: opsh.Tensor): opsh.Tensor uint8 [..., n * bytes] to float64 [..., n * block]
---@field draw fun(random: opsh.Random, shape: integer[], style?: integer): opsh.Tensor bytes for values of that shape
---@field offsets? fun(bytes: opsh.Tensor): opsh.Tensor the size of the offset in each decoded value
---@field round? fun(values: opsh.Tensor): opsh.Tensor float64, of the same shape

---@param value any
---@return string
local function describe(value)
  return require("opsh.values").describe(value)
end

---@param name string
---@param shape integer[]
---@param from integer the length of a block in `shape`
---@param to integer its length in the result
---@return integer[] shape
---@return integer count of blocks
local function rescale(name, shape, from, to)
  local last = shape[#shape]
  if not last or last % from ~= 0 then
    local text = require("opsh.values").shape_text(shape)
    source.raise(nil, "format %s: the last axis must be a multiple of %d, got shape %s", name, from, text)
  end
  local rescaled, count = table.move(shape, 1, #shape, 1, {}), last // from
  rescaled[#shape] = count * to
  for axis = 1, #shape - 1 do
    count = count * shape[axis]
  end
  return rescaled, count
end

---Applies the definition's `decode` or `round` to the blocks along the last axis.
---@param name string
---@param definition opsh.BlockDefinition
---@param action "decode"|"round"
---@param given opsh.Tensor
---@return opsh.Tensor float64
local function apply(name, definition, action, given)
  local length = action == "decode" and definition.bytes or definition.block
  local shape, count = rescale(name, given:shape(), length, definition.block)
  if count == 0 then
    return tensors.zeros(shape)
  end
  local result = definition[action](given:reshape { count, length })
  local is_matrix = tensors.is_tensor(result) and result:rank() == 2
  if not (is_matrix and result:size(0) == count and result:size(1) == definition.block) then
    local wanted = ("[%d, %d]"):format(count, definition.block)
    source.raise(nil, "format %s: `%s` must give values of shape %s, got %s", name, action, wanted, describe(result))
  end
  return (result:dtype() == "float64" and result or result:to "float64"):reshape(shape)
end

---A user's format does not show its offsets, so a block's largest value stands for them.
---@param name string
---@param definition opsh.BlockDefinition
---@param bytes opsh.Tensor
---@return opsh.Tensor
local function offsets_of(name, definition, bytes)
  local shape, count = rescale(name, bytes:shape(), definition.bytes, definition.block)
  if count == 0 then
    return tensors.zeros(shape)
  end
  local rows = bytes:reshape { count, definition.bytes }
  local sizes = definition.offsets and definition.offsets(rows):abs()
    or apply(name, definition, "decode", rows):abs():max(1, true)
  local groups = sizes:size(1)
  return sizes:reshape({ count, groups, 1 }):broadcast_to({ count, groups, definition.block // groups }):reshape(shape)
end

---@param name string
---@param definition opsh.BlockDefinition
---@return opsh.BlockFormat
local function new_format(name, definition)
  local format = { name = name, block = definition.block, bytes = definition.bytes }
  function format.decode(bytes)
    if not (tensors.is_tensor(bytes) and bytes:dtype() == "uint8") then
      source.raise(nil, "format %s: decode takes a uint8 tensor, got %s", name, describe(bytes))
    end
    return apply(name, definition, "decode", bytes)
  end
  function format.draw(random, shape, style)
    local packed, count = rescale(name, shape, definition.block, definition.bytes)
    if count == 0 then
      return tensors.zeros(packed, "uint8")
    end
    local draw = require "opsh.blocks.draw"
    if definition.scales then
      return draw.by_fields(definition, random, count, style or 1):reshape(packed)
    end
    return draw.by_selection(format, random, count, style or 1):reshape(packed)
  end
  if definition.offsets or not definition.scales then
    function format.offsets(bytes)
      return offsets_of(name, definition, bytes)
    end
  end
  if definition.round then
    function format.round(values)
      if not tensors.is_tensor(values) then
        source.raise(nil, "format %s: round takes a tensor, got %s", name, describe(values))
      end
      return apply(name, definition, "round", values:to "float64")
    end
  end
  return format
end

---@type table<string, opsh.BlockFormat>
blocks.STOCK = {}
for name, definition in pairs(require "opsh.blocks.stock") do
  blocks.STOCK[name] = new_format(name, definition)
end

---Users know this table as `formats`. One of their own takes the place of any other of its name.
---@type table<string, opsh.BlockFormat>
blocks.formats = fields.merge(blocks.STOCK)

---@param name any
---@param place? opsh.Place
---@return opsh.BlockFormat
function blocks.find(name, place)
  if not blocks.formats[name] then
    fields.check_word(name, fields.sorted_keys(blocks.formats), "format", place)
  end
  return blocks.formats[name]
end

---`format "name" { ... }`
---@param name string
---@return fun(definition: opsh.BlockDefinition): opsh.BlockFormat
function blocks.declare(name)
  local place = source.here()
  if type(name) ~= "string" or name == "" then
    source.raise(place, 'a format needs a name, as in format "mine" { ... }')
  elseif fields.index_of(tensors.dtypes, name) then
    source.raise(place, "a format cannot be named after the dtype %s", name)
  end
  return function(given)
    fields.check(given, "FormatDefinition", "format " .. name, place)
    local definition = fields.merge(given)
    for _, field in ipairs { "block", "bytes" } do
      definition[field] = math.tointeger(given[field])
      if not definition[field] or definition[field] < 1 then
        source.raise(place, "format %s: `%s` must be a whole number from 1, got %s", name, field, given[field])
      end
    end
    blocks.formats[name] = new_format(name, definition)
    return blocks.formats[name]
  end
end

return blocks
