-- ONNX's TensorProto, one protobuf message. Fields come in any order; a repeated one may be split, packed or not.

local encoding = require "opsh.core.encoding"
local from_bytes = require("opsh.core.tensor").from_bytes
local refusal = require "opsh.formats.refusal"

local VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
local FIXED_SIZES = { [FIXED64] = 8, [FIXED32] = 4 }
local LONGEST_VARINT = 10
local LONGEST_DIMS = 1024
local EXTERNAL = 1

-- By number. Other fields (names, comments, later additions) are skipped, as protobuf intends.
local FIELDS = {
  [1] = { name = "dims", wire = VARINT, repeated = true },
  [2] = { name = "data_type", wire = VARINT },
  [3] = { name = "segment", wire = DELIMITED },
  [4] = { name = "float_data", wire = FIXED32, repeated = true },
  [5] = { name = "int32_data", wire = VARINT, repeated = true },
  [6] = { name = "string_data", wire = DELIMITED },
  [7] = { name = "int64_data", wire = VARINT, repeated = true },
  [9] = { name = "raw_data", wire = DELIMITED },
  [10] = { name = "double_data", wire = FIXED64, repeated = true },
  [11] = { name = "uint64_data", wire = VARINT, repeated = true },
  [14] = { name = "data_location", wire = VARINT },
}
local DATA_FIELDS =
  { "raw_data", "float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data" }

-- By data_type: the dtype, and the type of the field that holds it when raw_data does not.
local TYPES = {
  [1] = { "float32", "float" },
  [2] = { "uint8", "int32" },
  [3] = { "int8", "int32" },
  [4] = { "uint16", "int32" },
  [5] = { "int16", "int32" },
  [6] = { "int32", "int32" },
  [7] = { "int64", "int64" },
  [9] = { "bool", "int32" },
  [10] = { "float16", "int32" },
  [11] = { "float64", "double" },
  [12] = { "uint32", "uint64" },
  [13] = { "uint64", "uint64" },
  [16] = { "bfloat16", "int32" },
  [17] = { "float8_e4m3fn", "int32" },
  [19] = { "float8_e5m2", "int32" },
}
local OTHER_TYPES = { [0] = "UNDEFINED", [8] = "STRING", [14] = "COMPLEX64", [15] = "COMPLEX128" }

---@return integer value
---@return string bytes
local function read_varint(input)
  local value, bytes = 0, ""
  repeat
    local byte = input:text(1, "a varint")
    local bits = byte:byte()
    value, bytes = value | (bits & 0x7f) << 7 * #bytes, bytes .. byte
    if #bytes == LONGEST_VARINT and bits > 1 then
      refusal.raise "not a TensorProto: a varint has more than 64 bits"
    end
  until bits < 0x80
  return value, bytes
end

---The bytes of one element of a repeated field, or of a packed run of them.
local function read_elements(input, field, wire)
  if wire == VARINT then
    return select(2, read_varint(input))
  end
  local size = FIXED_SIZES[wire] or read_varint(input)
  local bytes = input:text(size, field.name)
  if size % (FIXED_SIZES[field.wire] or 1) ~= 0 or field.wire == VARINT and (bytes:byte(-1) or 0) >= 0x80 then
    refusal.raise("%s ends within a number", field.name)
  end
  return bytes
end

---A varint's value, or where other bytes lie, without reading them.
local function read_single(input, wire, name)
  if wire == VARINT then
    return (read_varint(input))
  end
  local size = FIXED_SIZES[wire] or read_varint(input)
  input:need(size, name)
  local offset = input.size - input.left
  input:seek(offset + size)
  return { offset = offset, size = size }
end

local function read_field(input, message)
  local tag = read_varint(input)
  local number, wire = tag >> 3, tag & 7
  local field = FIELDS[number]
  local is_wire = wire == VARINT or wire == DELIMITED or FIXED_SIZES[wire]
  if number == 0 or not is_wire or field and wire ~= field.wire and not (field.repeated and wire == DELIMITED) then
    refusal.raise("not a TensorProto: field %d has wire type %d", number, wire)
  elseif not field then
    read_single(input, wire, "field " .. number)
  elseif field.repeated then
    local bytes = read_elements(input, field, wire)
    if bytes ~= "" then
      message[field.name] = message[field.name] or {}
      table.insert(message[field.name], bytes)
    end
  else
    message[field.name] = read_single(input, wire, field.name)
  end
end

local function shape_of(message)
  local dims = table.concat(message.dims or {})
  if #dims > LONGEST_DIMS then
    refusal.raise("dims takes %d bytes, too many for any supported rank", #dims)
  end
  return encoding.from_varints(dims, "int64", "int64"):totable()
end

---@return string dtype
---@return string field_type
local function type_of(message)
  local code = message.data_type
  if not code then
    refusal.raise "not a TensorProto: it has no data_type"
  elseif not TYPES[code] then
    refusal.raise("unsupported dtype: ONNX data_type %s", OTHER_TYPES[code] or code)
  end
  return TYPES[code][1], TYPES[code][2]
end

local function check_storage(message, dtype, field_name)
  if message.segment then
    refusal.raise "not one whole tensor, but a segment of one, a sequence or an optional"
  elseif (message.data_location or 0) ~= 0 then
    local place = message.data_location == EXTERNAL and "an external file" or "an unknown data_location"
    refusal.raise("its data lies in %s, which is not read; save the tensor with its data", place)
  end
  for _, name in ipairs(DATA_FIELDS) do
    if message[name] and name ~= field_name then
      refusal.raise("the data of this %s tensor belongs in %s alone, but it has %s", dtype, field_name, name)
    end
  end
end

local function check_size(name, size, shape, dtype)
  local needed = encoding.byte_count(shape, dtype)
  if size ~= needed then
    refusal.raise("%s needs %d bytes, but %s holds %d", refusal.describe(shape, dtype), needed, name, size)
  end
end

local function read_raw(input, raw, shape, dtype)
  check_size("raw_data", raw.size, shape, dtype)
  input:seek(raw.offset)
  local tensor, odd_bools = input:tensor(shape, dtype)
  if odd_bools then
    refusal.raise "a bool in raw_data must be 0 or 1"
  end
  return tensor
end

local function decode_typed(bytes, field_type, shape, dtype)
  if field_type == "float" or field_type == "double" then
    check_size(field_type .. "_data", #bytes, shape, dtype)
    return from_bytes(bytes, dtype, shape)
  end
  local flat = encoding.from_varints(bytes, field_type, dtype)
  check_size(field_type .. "_data", encoding.byte_count(flat:shape(), dtype), shape, dtype)
  return flat:reshape(shape)
end

local onnx = {}

---@param input opsh.Source
---@return opsh.Tensor
function onnx.read(input)
  local message = {}
  while input.left > 0 do
    read_field(input, message)
  end
  local dtype, field_type = type_of(message)
  local field_name = message.raw_data and "raw_data" or field_type .. "_data"
  check_storage(message, dtype, field_name)
  if message.raw_data then
    return read_raw(input, message.raw_data, shape_of(message), dtype)
  end
  return decode_typed(table.concat(message[field_name] or {}), field_type, shape_of(message), dtype)
end

return onnx
