-- NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, and its bytes.

local catalog = require "opsh.formats.catalog"
local encoding = require "opsh.core.encoding"
local refusal = require "opsh.formats.refusal"

local MAGIC = "\x93NUMPY"
local LENGTH_FORMATS = { ["1.0"] = "<I2", ["2.0"] = "<I4", ["3.0"] = "<I4" }
local LONGEST_HEADER = 1 << 20
local ALIGNMENT = 64

-- For each dtype, the code that NumPy writes, then the letter that it also accepts.
local CODES = {
  bool = { "b1", "?" },
  uint8 = { "u1", "B" },
  uint16 = { "u2", "H" },
  uint32 = { "u4", "I" },
  uint64 = { "u8", "Q" },
  int8 = { "i1", "b" },
  int16 = { "i2", "h" },
  int32 = { "i4", "i" },
  int64 = { "i8", "q" },
  float16 = { "f2", "e" },
  float32 = { "f4", "f" },
  float64 = { "f8", "d" },
}
local DTYPES = {}
for dtype, codes in pairs(CODES) do
  DTYPES[dtype], DTYPES[codes[1]], DTYPES[codes[2]] = dtype, dtype, dtype
end

local OTHER_KINDS = {
  O = "pickled Python objects",
  c = "complex numbers",
  f = "extended precision",
  S = "strings",
  U = "strings",
  M = "dates",
  m = "durations",
  V = "raw bytes, as NumPy saves bfloat16 and float8; use .safetensors",
}

local SPACE = "[ \t\r\n]*"
local BOOLEANS = { True = true, False = false }
local KEY_TYPES = { descr = "string", fortran_order = "boolean", shape = "table" }

---@param inside string what stands between a tuple's brackets
---@return integer[]?
local function parse_sizes(inside)
  local sizes, position = {}, inside:match("^" .. SPACE .. "()")
  while position <= #inside do
    local digits, comma, after = inside:match("^(%-?%d+)[Ll]?" .. SPACE .. "(,?)" .. SPACE .. "()", position)
    -- Without its comma, one size in brackets is no tuple.
    if not digits or comma == "" and (#sizes == 0 or after <= #inside) then
      return nil
    end
    sizes[#sizes + 1], position = tonumber(digits), after
  end
  return sizes
end

---A Python string, tuple of integers or bool. Python 2 wrote 3L and u'text'.
---@param text string
---@param position integer
---@return any value nil if there is none
---@return integer after
local function parse_literal(text, position)
  local _, quoted, after = text:match("^u?(['\"])([^'\"\\\n]*)%1()", position)
  if quoted then
    return quoted, after
  end
  local inside = text:match("^%(([^)]*)%)", position)
  if inside then
    return parse_sizes(inside), position + #inside + 2
  end
  local word = text:match("^%a*", position)
  return BOOLEANS[word], position + #word
end

---@param text string
---@return table? header nil unless it is a dictionary of the three keys, once each
local function parse_header(text)
  local header, position = {}, text:match("^" .. SPACE .. "{" .. SPACE .. "()")
  for count = 1, 3 do
    local key, value, after = nil, nil, nil
    if position then
      key, after = parse_literal(text, position)
      position = text:match("^" .. SPACE .. ":" .. SPACE .. "()", after)
    end
    if position then
      value, after = parse_literal(text, position)
    end
    if header[key] ~= nil or type(value) ~= KEY_TYPES[key] then
      return nil
    end
    header[key] = value
    position = text:match("^" .. SPACE .. "," .. SPACE .. "()", after) or count == 3 and after
  end
  return text:find("^" .. SPACE .. "}" .. SPACE .. "$", position) and header
end

---@param input opsh.Source
---@return string? why it is some other kind of file
local function read_magic(input)
  local magic = input:text(math.min(#MAGIC, input.left), "the magic string")
  if magic:find "^PK" then
    return "not a .npy file but a zip archive; if NumPy wrote it, name it .npz"
  elseif magic:find "^\x80[\2-\5]" then
    return "not a .npy file but pickled Python objects, which are never read"
  elseif magic ~= MAGIC:sub(1, #magic) then
    return ("not a .npy file: it starts with %s, not NumPy's magic string"):format(refusal.quote(magic))
  end
end

---@param input opsh.Source
---@return table? header
---@return string? why there is none that opsh can use
local function read_header(input)
  local other_kind = read_magic(input)
  if other_kind then
    return nil, other_kind
  end
  local version = ("%d.%d"):format(input:text(2, "the version"):byte(1, 2))
  if not LENGTH_FORMATS[version] then
    refusal.raise("unsupported .npy version %s; the known ones are 1.0, 2.0 and 3.0", version)
  end
  local text = input:header(input:unpack(LENGTH_FORMATS[version], "the header's length"), LONGEST_HEADER)
  local header = parse_header(text)
  if header then
    return header
  elseif not text:find "descr['\"]%s*:%s*[%[(]" then
    local shown = refusal.quote(text:match "^.*%S" or "")
    refusal.raise("the header must be a dictionary of descr, fortran_order and shape, got %s", shown)
  end
  return nil, "unsupported dtype: a structured one" .. (text:find "|O" and " with pickled Python objects" or "")
end

---Column-major data is the row-major data of the array with its axes in reverse order.
local function read_column_major(input, shape, dtype)
  local rank, reversed, axes = #shape, {}, {}
  for axis = 1, rank do
    reversed[axis], axes[axis] = shape[rank + 1 - axis], rank - axis
  end
  return input:tensor(reversed, dtype):permute(axes)
end

local npy = {}

---The member's `read` goes on from the end of the header.
---@param input opsh.Source
---@return opsh.Member
function npy.describe(input)
  local header, why = read_header(input)
  if not header then
    return { unreadable = why }
  end
  local shape, order, code = header.shape, header.descr:match "^([<>|=]?)(.*)"
  local dtype, kind = DTYPES[code], OTHER_KINDS[code:match "^(%a)%d" or code]
  if not dtype then
    why = ("unsupported dtype %s%s"):format(refusal.quote(header.descr), kind and " (" .. kind .. ")" or "")
    return { dtype = header.descr, shape = shape, unreadable = why }
  elseif catalog.beyond_rank(shape) then
    return { dtype = dtype, shape = shape, unreadable = catalog.beyond_rank(shape) }
  end
  local extra = input.left - input:need_tensor(shape, dtype)
  if extra > 0 then
    refusal.raise("%d trailing bytes follow the data of %s", extra, refusal.describe(shape, dtype))
  end
  local function read()
    local tensor = header.fortran_order and read_column_major(input, shape, dtype) or input:tensor(shape, dtype)
    if order == ">" then
      encoding.swap_bytes(tensor)
    end
    return tensor
  end
  return { dtype = dtype, shape = shape, read = read }
end

---@param tensor opsh.Tensor
---@return any[]
function npy.pieces(tensor)
  local codes, shape = CODES[tensor:dtype()], tensor:shape()
  if not codes then
    refusal.raise('NumPy has no dtype %s; use .safetensors, or save t:to "float32"', tensor:dtype())
  end
  local descr = (codes[1]:sub(2) == "1" and "|" or "<") .. codes[1]
  local sizes = table.concat(shape, ", ") .. (#shape == 1 and "," or "")
  local header = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }"):format(descr, sizes)
  local padding = (" "):rep(-(#MAGIC + 4 + #header + 1) % ALIGNMENT)
  return { ("<c6BBs2"):pack(MAGIC, 1, 0, header .. padding .. "\n"), tensor }
end

return npy
