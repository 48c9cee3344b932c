-- Builds the bytes of tensor files from their specifications, sharing no code with opsh's own writers.

local bytes = {}

-- `format` is string.pack's for one element, such as "<f".
function bytes.elements(format, values)
  return format:rep(#values):pack(table.unpack(values))
end

function bytes.npy_with_header(header, data, major)
  return "\x93NUMPY" .. string.char(major or 1, 0) .. ((major or 1) == 1 and "<s2" or "<s4"):pack(header) .. data
end

function bytes.npy(descr, shape, data, fortran_order)
  local header = "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n"
  return bytes.npy_with_header(header:format(descr, fortran_order and "True" or "False", shape), data)
end

function bytes.safetensors(header, data)
  return ("<s8"):pack(header) .. (data or "")
end

function bytes.varint(value)
  local rest = value >> 7
  return rest == 0 and string.char(value) or string.char(value & 0x7f | 0x80) .. bytes.varint(rest)
end

-- A protobuf field: a varint for an integer, packed varints for a list, and length-delimited bytes for a string.
function bytes.field(number, value)
  if type(value) == "number" then
    return bytes.varint(number << 3) .. bytes.varint(value)
  elseif type(value) == "table" then
    local packed = ""
    for _, item in ipairs(value) do
      packed = packed .. bytes.varint(item)
    end
    value = packed
  end
  return bytes.varint(number << 3 | 2) .. bytes.varint(#value) .. value
end

local function crc32(data)
  local crc = 0xffffffff
  for position = 1, #data do
    crc = crc ~ data:byte(position)
    for _ = 1, 8 do
      crc = crc >> 1 ~ (crc & 1) * 0xedb88320
    end
  end
  return crc ~ 0xffffffff
end

-- A gzip file is a deflate stream between 10 bytes of header and 8 of trailer.
local function deflate(data)
  local path = os.tmpname()
  local gzip = assert(io.popen("gzip -n > " .. path, "w"))
  assert(gzip:write(data) and gzip:close())
  local packed <close> = assert(io.open(path, "rb"))
  os.remove(path)
  return packed:read("a"):sub(11, -9)
end

-- A member is { name, data }, with `method` (8 deflates it) and any false claims: `size`, `packed_size`, `flags`.
function bytes.zip(members, filler)
  local body, directory = "", ""
  for _, member in ipairs(members) do
    local name, data = member[1], member[2]
    local packed = member.method == 8 and deflate(data) or data
    local common = ("<I2I2I2I4I4"):pack(20, member.flags or 0, member.method or 0, 0x210000, crc32(data))
      .. ("<I4I4I2I2"):pack(member.packed_size or #packed, member.size or #data, #name, 0)
    directory = directory .. "PK\1\2\20\3" .. common .. ("<I2I2I2I4I4"):pack(0, 0, 0, 0, #body) .. name
    body = body .. "PK\3\4" .. common .. name .. packed
  end
  body = body .. (filler or "")
  return body .. directory .. ("<c4I4I2I2I4I4I2"):pack("PK\5\6", 0, #members, #members, #directory, #body, 0)
end

return bytes
