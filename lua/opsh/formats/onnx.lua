-- ONNX's TensorProto, whose data lies in `raw_data`, in a field of numbers, or in a file beside it.

local catalog = require "opsh.formats.catalog"
local encoding = require "opsh.core.encoding"
local from_bytes = require("opsh.core.tensor").from_bytes
local protobuf = require "opsh.formats.protobuf"
local refusal = require "opsh.formats.refusal"

local VARINT, DELIMITED = protobuf.VARINT, protobuf.DELIMITED
local LONGEST_DIMS, LONGEST_ENTRY = 1024, 4096
local EXTERNAL = 1

local DIMS = { name = "dims", wire = VARINT, repeated = true }
-- By the type of their numbers.
local TYPED_FIELDS = {
  float = { name = "float_data", wire = protobuf.FIXED32, repeated = true },
  double = { name = "double_data", wire = protobuf.FIXED64, repeated = true },
  int32 = { name = "int32_data", wire = VARINT, repeated = true },
  int64 = { name = "int64_data", wire = VARINT, repeated = true },
  uint64 = { name = "uint64_data", wire = VARINT, repeated = true },
}
local TENSOR = {
  name = "TensorProto",
  [1] = DIMS,
  [2] = { name = "data_type", wire = VARINT },
  [3] = { name = "segment", wire = DELIMITED },
  [4] = TYPED_FIELDS.float,
  [5] = TYPED_FIELDS.int32,
  [6] = { name = "string_data", wire = DELIMITED },
  [7] = TYPED_FIELDS.int64,
  [9] = { name = "raw_data", wire = DELIMITED },
  [10] = TYPED_FIELDS.double,
  [11] = TYPED_FIELDS.uint64,
  [13] = { name = "external_data", wire = DELIMITED, repeated = true },
  [14] = { name = "data_location", wire = VARINT },
}
local ENTRY = {
  name = "StringStringEntryProto",
  [1] = { name = "key", wire = DELIMITED },
  [2] = { name = "value", wire = DELIMITED },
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
local OTHER_TYPES = {
  [0] = "UNDEFINED",
  [8] = "STRING",
  [14] = "COMPLEX64",
  [15] = "COMPLEX128",
  [18] = "FLOAT8E4M3FNUZ",
  [20] = "FLOAT8E5M2FNUZ",
  [21] = "UINT4",
  [22] = "INT4",
  [23] = "FLOAT4E2M1",
  [24] = "FLOAT8E8M0",
}

local function shape_of(input, message)
  local dims = protobuf.numbers(input, message, DIMS, LONGEST_DIMS)
  if #dims > LONGEST_DIMS then
    refusal.raise("dims takes %d bytes, too many for any supported rank", #dims)
  end
  return encoding.from_varints(dims, "int64", "int64"):totable()
end

local function check_only(message, dtype, field_name)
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

local function read_raw(input, offset, shape, dtype)
  input:seek(offset)
  local tensor, odd_bools = input:tensor(shape, dtype)
  if odd_bools then
    refusal.raise "a bool in raw_data must be 0 or 1"
  end
  return tensor
end

---Each of these three checks what it can without the data, and gives the function that reads it.
local function raw_reader(message, shape, dtype)
  check_only(message, dtype, "raw_data")
  check_size("raw_data", message.raw_data.size, shape, dtype)
  return function(input)
    return read_raw(input, message.raw_data.offset, shape, dtype)
  end
end

local function typed_reader(message, shape, dtype, field_type)
  local field, size = TYPED_FIELDS[field_type], 0
  check_only(message, dtype, field.name)
  for _, part in ipairs(message[field.name] or {}) do
    size = size + (type(part) == "string" and #part or part.size)
  end
  if size < encoding.byte_count(shape, "uint8") then
    refusal.raise("%s needs more than the %d bytes of %s", refusal.describe(shape, dtype), size, field.name)
  end
  return function(input)
    local bytes = protobuf.numbers(input, message, field, size)
    if field.wire ~= VARINT then
      check_size(field.name, #bytes, shape, dtype)
      return from_bytes(bytes, dtype, shape)
    end
    local flat = encoding.from_varints(bytes, field_type, dtype)
    check_size(field.name, encoding.byte_count(flat:shape(), dtype), shape, dtype)
    return flat:reshape(shape)
  end
end

---@return table<string, string>
local function read_entries(input, extents)
  local entries = {}
  for _, extent in ipairs(extents or {}) do
    local entry = protobuf.read(input:part(extent), ENTRY)
    local key = protobuf.text(input, entry.key, LONGEST_ENTRY, "a key of external_data")
    if entries[key] then
      refusal.raise("duplicate key %s in external_data", refusal.quote(key))
    end
    entries[key] = protobuf.text(input, entry.value, LONGEST_ENTRY, "a value of external_data")
  end
  return entries
end

---@return integer?
local function read_count(entries, key)
  local count = entries[key] and entries[key]:find "^%d+$" and tonumber(entries[key])
  if entries[key] and math.type(count) ~= "integer" then
    refusal.raise("the %s of its external data must be a count of bytes, got %s", key, refusal.quote(entries[key]))
  end
  return count --[[@as integer?]]
end

local function external_reader(input, message, shape, dtype)
  check_only(message, dtype, "an external file")
  local entries = read_entries(input, message.external_data)
  local location, offset, length = entries.location, read_count(entries, "offset") or 0, read_count(entries, "length")
  if not location then
    refusal.raise "its external data has no location"
  elseif length then
    check_size("its external data", length, shape, dtype)
  end
  local function with_data(action)
    return refusal.within("external data " .. refusal.quote(location), function()
      local data <close> = input:open_beside(location)
      data:skip(offset, "the offset")
      data:need_tensor(shape, dtype)
      return action(data, offset, shape, dtype)
    end)
  end
  with_data(function() end)
  return function()
    return with_data(read_raw)
  end
end

local onnx = {}

---@param input opsh.Source
---@return opsh.Member
function onnx.describe(input)
  local message = protobuf.read(input, TENSOR)
  local code, location = message.data_type, message.data_location or 0
  if not code then
    refusal.raise "not a TensorProto: it has no data_type"
  elseif message.segment then
    return { unreadable = "not one whole tensor, but a segment of one, a sequence or an optional" }
  end
  local shape = shape_of(input, message)
  if not TYPES[code] then
    local name = OTHER_TYPES[code] or tostring(code)
    return { dtype = name, shape = shape, unreadable = "unsupported dtype: ONNX data_type " .. name }
  end
  local dtype, field_type = table.unpack(TYPES[code])
  local member = { dtype = dtype, shape = shape, unreadable = catalog.beyond_rank(shape) }
  if member.unreadable then
    return member
  elseif location == EXTERNAL then
    member.read = external_reader(input, message, shape, dtype)
  elseif location ~= 0 then
    refusal.raise("its data lies in an unknown data_location, %d", location)
  elseif message.raw_data then
    member.read = raw_reader(message, shape, dtype)
  else
    member.read = typed_reader(message, shape, dtype, field_type)
  end
  return member
end

return onnx
