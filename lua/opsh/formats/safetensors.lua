-- safetensors: the length of a JSON header, the header, then every tensor's bytes with no gap between them.

local byte_count = require("opsh.core.encoding").byte_count
local catalog = require "opsh.formats.catalog"
local json = require "opsh.formats.json"
local refusal = require "opsh.formats.refusal"

local METADATA = "__metadata__"
-- It is the limit of the format's own library too.
local LONGEST_HEADER = catalog.LONGEST_HEADER

local CODES = {
  bool = "BOOL",
  uint8 = "U8",
  uint16 = "U16",
  uint32 = "U32",
  uint64 = "U64",
  int8 = "I8",
  int16 = "I16",
  int32 = "I32",
  int64 = "I64",
  float8_e4m3fn = "F8_E4M3",
  float8_e5m2 = "F8_E5M2",
  float16 = "F16",
  bfloat16 = "BF16",
  float32 = "F32",
  float64 = "F64",
}
local DTYPES = {}
for dtype, code in pairs(CODES) do
  DTYPES[code] = dtype
end

local function read_fields(reader)
  local code, shape, offsets
  for key in reader:keys() do
    if key == "dtype" then
      code = reader:text()
    elseif key == "shape" then
      shape = reader:sizes()
    elseif key == "data_offsets" then
      offsets = reader:sizes()
    else
      reader:skip()
    end
  end
  if not (code and shape and offsets) then
    refusal.raise("it has no %s", not code and "dtype" or not shape and "shape" or "data_offsets")
  end
  return code, shape, offsets
end

local function read_entry(reader, name)
  local code, shape, offsets = read_fields(reader)
  local dtype, from, to = DTYPES[code], offsets[1], offsets[2]
  if #offsets ~= 2 or math.type(from) ~= "integer" or math.type(to) ~= "integer" or from > to then
    refusal.raise("data_offsets must be two integers in order, below 2^63, got [%s]", table.concat(offsets, ", "))
  end
  local unreadable = dtype == nil and "unsupported dtype " .. refusal.quote(code) or catalog.beyond_rank(shape)
  if not unreadable and to - from ~= byte_count(shape, dtype) then
    local described, size = refusal.describe(shape, dtype), byte_count(shape, dtype)
    refusal.raise("%s needs %d bytes, but data_offsets are [%d, %d]", described, size, from, to)
  end
  return { name = name, dtype = dtype or code, shape = shape, from = from, to = to, unreadable = unreadable }
end

local function read_entries(input)
  local length = input:unpack("<I8", "the header's length")
  local reader, entries = json.reader(input:header(length, LONGEST_HEADER)), {}
  for name in reader:keys() do
    if name == METADATA then
      reader:skip()
    else
      entries[#entries + 1] = refusal.for_member(name, read_entry, reader, name)
    end
  end
  reader:finish()
  return entries
end

local function comes_before(a, b)
  return a.from < b.from or a.from == b.from and a.to < b.to
end

---Puts the entries in the order of their data, which they must cover exactly.
local function arrange(entries, input)
  table.sort(entries, comes_before)
  local covered = 0
  for _, entry in ipairs(entries) do
    if entry.from ~= covered then
      local fault = entry.from < covered and "overlap the data that ends" or "leave a gap after the data that ends"
      local name = refusal.quote(entry.name)
      refusal.raise("member %s: data_offsets [%d, %d] %s at %d", name, entry.from, entry.to, fault, covered)
    end
    covered = entry.to
  end
  input:need(covered, "the data")
  if covered < input.left then
    refusal.raise("%d trailing bytes belong to no tensor", input.left - covered)
  end
end

---@return opsh.Member
local function describe(entry, start)
  local member = { dtype = entry.dtype, shape = entry.shape, unreadable = entry.unreadable }
  local function reader(shape, dtype)
    return function(input)
      input:seek(start + entry.from)
      return (input:tensor(shape, dtype))
    end
  end
  if entry.unreadable then
    member.stored_size = entry.to - entry.from
    member.read_bytes = reader({ member.stored_size }, "uint8")
  else
    member.read = reader(entry.shape, entry.dtype)
  end
  return member
end

local safetensors = {}

---@param input opsh.Source
---@return opsh.Catalog
function safetensors.open(input)
  local entries, members = read_entries(input), catalog.new()
  local start = input:position()
  arrange(entries, input)
  for _, entry in ipairs(entries) do
    members:add(entry.name, function()
      return describe(entry, start)
    end)
  end
  return members
end

---Wider elements go first, which keeps each tensor aligned for readers that map the file.
local function widest_first(members)
  local by_width, ordered = { [1] = {}, [2] = {}, [4] = {}, [8] = {} }, {}
  for _, member in ipairs(members) do
    table.insert(by_width[byte_count({}, member.tensor:dtype())], member)
  end
  for _, group in ipairs { by_width[8], by_width[4], by_width[2], by_width[1] } do
    table.move(group, 1, #group, #ordered + 1, ordered)
  end
  return ordered
end

local ENTRY = '%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'

---@param members opsh.NamedTensor[]
---@return any[]
function safetensors.pieces(members)
  local pieces, entries, from = { "" }, {}, 0
  for position, member in ipairs(widest_first(members)) do
    if member.name == METADATA then
      refusal.raise("the format reserves the name %s", METADATA)
    end
    local shape, dtype = member.tensor:shape(), member.tensor:dtype()
    local to = from + byte_count(shape, dtype)
    entries[position] = ENTRY:format(json.quote(member.name), CODES[dtype], table.concat(shape, ","), from, to)
    pieces[position + 1], from = member.tensor, to
  end
  local header = "{" .. table.concat(entries, ",") .. "}"
  if #header > LONGEST_HEADER then
    refusal.raise("the header would take %d bytes, above the limit of %d", #header, LONGEST_HEADER)
  end
  pieces[1] = ("<s8"):pack(header .. (" "):rep(-#header % 8))
  return pieces
end

return safetensors
