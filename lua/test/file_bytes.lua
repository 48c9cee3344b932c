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

-- A TensorProto. `external` lists the keys and values of its external data, in turn.
function bytes.tensor_proto(name, dims, data_type, data, external)
  local message = bytes.field(1, dims) .. bytes.field(2, data_type) .. bytes.field(8, name) .. data
  for i = 1, #(external or {}), 2 do
    message = message .. bytes.field(13, bytes.field(1, external[i]) .. bytes.field(2, external[i + 1]))
  end
  return message .. (external and bytes.field(14, 1) or "")
end

-- A ModelProto with one node and these initializers.
function bytes.onnx_model(...)
  local graph = bytes.field(1, bytes.field(4, "Relu")) .. bytes.field(2, "graph")
  for _, initializer in ipairs { ... } do
    graph = graph .. bytes.field(5, initializer)
  end
  return bytes.field(1, 8) .. bytes.field(2, "producer") .. bytes.field(7, graph) .. bytes.field(8, bytes.field(2, 17))
end

-- One entry of GGUF's metadata.
function bytes.gguf_key(key, kind, value)
  return ("<s8I4"):pack(key, kind) .. value
end

-- A tensor is { name, sizes, type, data }, with the fastest axis first, and perhaps a false `offset`.
function bytes.gguf(tensors, keys, alignment)
  local function padded(text)
    return text .. ("\0"):rep(-#text % (alignment or 32))
  end
  local header, data = ("<c4I4I8I8"):pack("GGUF", 3, #tensors, #(keys or {})) .. table.concat(keys or {}), ""
  for _, t in ipairs(tensors) do
    data = padded(data)
    header = header .. ("<s8I4"):pack(t[1], #t[2]) .. bytes.elements("<i8", t[2])
    header, data = header .. ("<I4i8"):pack(t[3], t.offset or #data), data .. t[4]
  end
  return padded(header) .. data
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
