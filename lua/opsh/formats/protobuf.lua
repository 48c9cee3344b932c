-- Protobuf's wire format. Fields come in any order; a repeated one may be split, packed or not. Long values are only
-- located, so that passing over a message costs no more than its tags.

local refusal = require "opsh.formats.refusal"

local protobuf = { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 }

local VARINT, DELIMITED = protobuf.VARINT, protobuf.DELIMITED
local FIXED_SIZES = { [protobuf.FIXED64] = 8, [protobuf.FIXED32] = 4 }
local LONGEST_VARINT = 10

---@class opsh.ProtoField
---@field name string
---@field wire integer
---@field repeated? boolean

---@class opsh.ProtoSchema
---@field name string
---@field [integer] opsh.ProtoField by number; other fields are skipped, as protobuf intends

---@class opsh.Extent
---@field offset integer
---@field size integer

---@param input opsh.Source
---@param schema opsh.ProtoSchema
---@return integer value
---@return string bytes
local function read_varint(input, schema)
  local value, bytes = 0, ""
  repeat
    local byte = input:text(1, "a varint")
    local bits = byte:byte()
    value, bytes = value | (bits & 0x7f) << 7 * #bytes, bytes .. byte
    if #bytes == LONGEST_VARINT and bits > 1 then
      refusal.raise("not a %s: a varint has more than 64 bits", schema.name)
    end
  until bits < 0x80
  return value, bytes
end

---@param input opsh.Source
---@param schema opsh.ProtoSchema
---@param wire integer
---@param field opsh.ProtoField
---@return integer|string|opsh.Extent value a varint's number, the bytes of a repeated number, or where other bytes lie
local function read_value(input, schema, wire, field)
  if wire == VARINT then
    local value, bytes = read_varint(input, schema)
    return field.repeated and bytes or value
  elseif wire ~= DELIMITED then
    return input:text(FIXED_SIZES[wire], field.name)
  end
  local size = read_varint(input, schema)
  input:skip(size, field.name)
  return { offset = input:position() - size, size = size }
end

---Iterates over the known fields of the message that fills the rest of the input.
---@param input opsh.Source
---@param schema opsh.ProtoSchema
---@return fun(): opsh.ProtoField?, any
function protobuf.fields(input, schema)
  local position = input:position()
  return function()
    input:seek(position) -- the loop's body may have read elsewhere
    while input.left > 0 do
      local tag = read_varint(input, schema)
      local number, wire = tag >> 3, tag & 7
      local field = schema[number]
      local is_wire = wire == VARINT or wire == DELIMITED or FIXED_SIZES[wire]
      local is_expected = not field or wire == field.wire or field.repeated and wire == DELIMITED
      if number == 0 or not is_wire or not is_expected then
        refusal.raise("not a %s: field %d has wire type %d", schema.name, number, wire)
      end
      local value = read_value(input, schema, wire, field or { name = "field " .. number, wire = wire })
      if field then
        position = input:position()
        return field, value
      end
    end
  end
end

---The known fields by name: the last value of a single one, and a list of the parts of a repeated one.
---@param input opsh.Source
---@param schema opsh.ProtoSchema
---@return table<string, any>
function protobuf.read(input, schema)
  local message = {}
  for field, value in protobuf.fields(input, schema) do
    if not field.repeated then
      message[field.name] = value
    elseif type(value) == "string" or value.size > 0 then
      message[field.name] = message[field.name] or {}
      table.insert(message[field.name], value)
    end
  end
  return message
end

---@param input opsh.Source
---@param extent? opsh.Extent
---@param limit integer
---@param what string
---@return string text empty if the field is absent
function protobuf.text(input, extent, limit, what)
  if not extent then
    return ""
  elseif extent.size > limit then
    refusal.raise("%s takes %d bytes, above the limit of %d", what, extent.size, limit)
  end
  return input:part(extent):text(extent.size, what)
end

---The numbers of a repeated field, as one packed run.
---@param input opsh.Source
---@param message table<string, any>
---@param field opsh.ProtoField
---@param limit integer of each part
---@return string
function protobuf.numbers(input, message, field, limit)
  local runs = {}
  for position, part in ipairs(message[field.name] or {}) do
    local run = type(part) == "string" and part or protobuf.text(input, part, limit, field.name)
    if #run % (FIXED_SIZES[field.wire] or 1) ~= 0 or field.wire == VARINT and run:byte(-1) >= 0x80 then
      refusal.raise("%s ends within a number", field.name)
    end
    runs[position] = run
  end
  return table.concat(runs)
end

return protobuf
