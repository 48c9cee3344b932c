-- ggml's GGUF: counts, metadata, a description of each tensor, then their data, each at an aligned offset. It lists
-- the fastest axis first, so a shape is its sizes reversed.

local blocks = require "opsh.blocks"
local catalog = require "opsh.formats.catalog"
local encoding = require "opsh.core.encoding"
local refusal = require "opsh.formats.refusal"

local MAGIC = "GGUF"
local USUAL_ALIGNMENT = 32
local LONGEST_NAME, MOST_AXES, DEEPEST = 0xffff, 64, 16
local CHUNK_BYTES = 1 << 16

-- The types of metadata.
local UINT32, STRING, ARRAY = 4, 8, 9
local VALUE_SIZES = { [0] = 1, 1, 2, 2, 4, 4, 4, 1, [10] = 8, [11] = 8, [12] = 8 }

-- The types of tensors: a dtype, or a block format with its values and bytes.
local DTYPES = {
  [0] = "float32",
  [1] = "float16",
  [24] = "int8",
  [25] = "int16",
  [26] = "int32",
  [27] = "int64",
  [28] = "float64",
  [30] = "bfloat16",
}
---@type table<integer, any[]>
local PACKED = {
  [2] = { "q4_0", 32, 18 },
  [3] = { "q4_1", 32, 20 },
  [6] = { "q5_0", 32, 22 },
  [7] = { "q5_1", 32, 24 },
  [8] = { "q8_0", 32, 34 },
  [9] = { "q8_1", 32, 36 },
  [10] = { "q2_K", 256, 84 },
  [11] = { "q3_K", 256, 110 },
  [12] = { "q4_K", 256, 144 },
  [13] = { "q5_K", 256, 176 },
  [14] = { "q6_K", 256, 210 },
  [15] = { "q8_K", 256, 292 },
  [16] = { "iq2_xxs", 256, 66 },
  [17] = { "iq2_xs", 256, 74 },
  [18] = { "iq3_xxs", 256, 98 },
  [19] = { "iq1_s", 256, 50 },
  [20] = { "iq4_nl", 32, 18 },
  [21] = { "iq3_s", 256, 110 },
  [22] = { "iq2_s", 256, 82 },
  [23] = { "iq4_xs", 256, 136 },
  [29] = { "iq1_m", 256, 56 },
  [34] = { "tq1_0", 256, 54 },
  [35] = { "tq2_0", 256, 66 },
  [39] = { "mxfp4", 32, 17 },
  [40] = { "nvfp4", 64, 36 },
}

---Refuses a part of the header that would pass the end of the file, or the limit.
---@param input opsh.Source
---@param count integer unsigned
---@param least_size integer of each item
---@param what string
local function need_items(input, count, least_size, what)
  if math.ult(input.left // least_size, count) then
    refusal.raise("truncated: %s claims %u items, but only %d bytes remain", what, count, input.left)
  elseif input:position() + count * least_size > catalog.LONGEST_HEADER then
    refusal.raise("%s takes the header above the limit of %d bytes", what, catalog.LONGEST_HEADER)
  end
end

---@param input opsh.Source
---@param what string
---@return string
local function read_name(input, what)
  local length = input:unpack("<I8", what)
  if math.ult(LONGEST_NAME, length) then
    refusal.raise("%s claims %u bytes, above the limit of %d", what, length, LONGEST_NAME)
  end
  need_items(input, length, 1, what)
  return input:text(length, what)
end

---A vocabulary has some 100,000 strings, so they are passed a chunk at a time.
---@param input opsh.Source
---@param count integer
local function skip_strings(input, count)
  while count ~= 0 do
    need_items(input, count, 8, "a list of strings")
    local start = input:position()
    local chunk = input:text(math.min(input.left, count == 1 and 8 or CHUNK_BYTES), "a string")
    local size, passed = encoding.pass_strings(chunk, count)
    input:seek(start)
    input:skip(size, "a string")
    count = count - passed
  end
end

---@param input opsh.Source
---@param kind integer
---@param count integer unsigned
---@param depth integer
local function skip_values(input, kind, count, depth)
  if VALUE_SIZES[kind] then
    need_items(input, count, VALUE_SIZES[kind], "a value")
    input:skip(count * VALUE_SIZES[kind], "a value")
  elseif kind == STRING then
    skip_strings(input, count)
  elseif kind ~= ARRAY then
    refusal.raise("its metadata has a value of unknown type %d", kind)
  elseif depth == DEEPEST then
    refusal.raise("its metadata is nested more than %d deep", DEEPEST)
  else
    need_items(input, count, 12, "a list of lists")
    for _ = 1, count do
      local item_kind, length = input:unpack("<I4I8", "a list")
      skip_values(input, item_kind, length, depth + 1)
    end
  end
end

---@param input opsh.Source
---@param count integer
---@return integer alignment
local function read_metadata(input, count)
  local alignment, seen = USUAL_ALIGNMENT, {}
  for _ = 1, count do
    local key = read_name(input, "a key")
    local kind = input:unpack("<I4", "a value's type")
    if seen[key] then
      refusal.raise("duplicate key %s in the header", refusal.quote(key))
    elseif key == "general.alignment" then
      alignment = kind == UINT32 and input:unpack("<I4", key) or 0
    else
      skip_values(input, kind, 1, 0)
    end
    seen[key] = true
  end
  if alignment == 0 or alignment & alignment - 1 ~= 0 then
    refusal.raise "general.alignment must be a uint32, and a power of two"
  end
  return alignment
end

---@param input opsh.Source
---@return integer tensors
---@return integer keys
local function read_counts(input)
  local magic = input:text(math.min(#MAGIC, input.left), "the magic string")
  if magic ~= MAGIC:sub(1, #magic) then
    refusal.raise("not a GGUF file: it starts with %s", refusal.quote(magic))
  end
  local version = input:unpack("<I4", "the version")
  if version > 0 and version & 0xffff == 0 then
    refusal.raise "a big-endian GGUF file, which is not read"
  elseif version ~= 2 and version ~= 3 then
    refusal.raise("unsupported GGUF version %d; the known ones are 2 and 3", version)
  end
  local tensors, keys = input:unpack("<I8I8", "the counts")
  if math.ult(catalog.MOST_MEMBERS, tensors) or math.ult(catalog.MOST_MEMBERS, keys) then
    refusal.raise("it claims %u tensors and %u keys, above the limit of %d", tensors, keys, catalog.MOST_MEMBERS)
  end
  return tensors, keys
end

---@class opsh.GgufEntry
---@field name string
---@field shape integer[]
---@field type integer
---@field offset integer in the data; once the header is read, in the file
---@field stored_shape? integer[] of its bytes, if it is packed
---@field size? integer if its type is known

---@param entry opsh.GgufEntry
local function measure(entry)
  local shape, packed = entry.shape, PACKED[entry.type]
  if catalog.beyond_rank(shape) then
    return
  end
  local size = encoding.byte_count(shape, DTYPES[entry.type] or "uint8")
  if packed then
    local name, block, bytes = table.unpack(packed)
    if (shape[#shape] or 1) % block ~= 0 then
      refusal.raise("%s is no whole number of blocks of %d along its last axis", refusal.describe(shape, name), block)
    end
    entry.stored_shape = table.move(shape, 1, #shape, 1, {})
    entry.stored_shape[#shape] = shape[#shape] // block * bytes
    entry.size = size // block * bytes
  elseif DTYPES[entry.type] then
    entry.size = size
  end
end

---@param input opsh.Source
---@param name string
---@return opsh.GgufEntry
local function read_entry(input, name)
  local rank, shape = input:unpack("<I4", "its rank"), {}
  if rank > MOST_AXES then
    refusal.raise("it claims rank %d", rank)
  end
  for _ = 1, rank do
    table.insert(shape, 1, (input:unpack("<i8", "its shape")))
  end
  local entry = { name = name, shape = shape }
  entry.type, entry.offset = input:unpack("<I4I8", "its type and offset")
  measure(entry)
  return entry
end

---@param entry opsh.GgufEntry
---@param alignment integer
---@param free integer the end of the data before it
---@param room integer
local function check_place(entry, alignment, free, room)
  local size = entry.size or 0
  if math.ult(room, entry.offset) or size > room - entry.offset then
    refusal.raise("truncated: it needs %d bytes at offset %u, but the data has %d", size, entry.offset, room)
  elseif entry.offset % alignment ~= 0 then
    refusal.raise("its offset %d is not a multiple of the alignment, %d", entry.offset, alignment)
  elseif size > 0 and entry.offset < free then
    refusal.raise("its data, at offset %d, overlaps the data that ends at %d", entry.offset, free)
  end
end

---@param a opsh.GgufEntry
---@param b opsh.GgufEntry
---@return boolean
local function comes_before(a, b)
  return math.ult(a.offset, b.offset)
end

---A stock format, or else the user's of that name and those sizes.
---@param name string
---@param block integer
---@param bytes integer
---@return opsh.BlockFormat?
local function find_format(name, block, bytes)
  local format = blocks.STOCK[name] or blocks.formats[name]
  if format and format.block == block and format.bytes == bytes then
    return format
  end
end

---@param entry opsh.GgufEntry
---@return opsh.Member
local function describe(entry)
  local dtype, packed = DTYPES[entry.type], PACKED[entry.type]
  local member = { shape = entry.shape, dtype = dtype, format = packed and packed[1] }
  local function read_stored(input)
    input:seek(entry.offset)
    return (input:tensor(entry.stored_shape or entry.shape, dtype or "uint8"))
  end
  if not entry.size then
    member.unreadable = catalog.beyond_rank(entry.shape) or ("unsupported dtype: ggml type %d"):format(entry.type)
  elseif dtype then
    member.read = read_stored
  else
    local format = find_format(table.unpack(packed))
    member.read_bytes, member.stored_size = read_stored, entry.size
    if format then
      function member.read(input)
        return format.decode(read_stored(input))
      end
    else
      local advice = 'declare format "%s" { block = %d, bytes = %d, decode = ... }, or load it with { raw = true }'
      member.unreadable = ("unsupported format %s; "):format(packed[1]) .. advice:format(table.unpack(packed))
    end
  end
  return member
end

local gguf = {}

---@param input opsh.Source
---@return opsh.Catalog
function gguf.open(input)
  local count, keys = read_counts(input)
  local alignment, entries = read_metadata(input, keys), {}
  for position = 1, count do
    local name = read_name(input, "a tensor's name")
    entries[position] = refusal.for_member(name, read_entry, input, name)
  end
  table.sort(entries, comes_before)
  local start = math.min(input:position() + -input:position() % alignment, input.size)
  local members, free = catalog.new(), 0
  for _, entry in ipairs(entries) do
    refusal.for_member(entry.name, check_place, entry, alignment, free, input.size - start)
    free, entry.offset = math.max(free, entry.offset + (entry.size or 0)), start + entry.offset
    members:add(entry.name, function()
      return describe(entry)
    end)
  end
  return members
end

return gguf
