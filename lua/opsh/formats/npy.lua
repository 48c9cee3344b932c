-- NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, and its bytes.

local encoding = require "opsh.core.encoding"
local lpeg = require "lpeg"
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

---Captures the dictionary as a list: key, value, key, value. Python 2 wrote 3L and u'text'.
local function header_grammar()
  local P, R, S, C, Cc, Ct = lpeg.P, lpeg.R, lpeg.S, lpeg.C, lpeg.Cc, lpeg.Ct
  local space = S " \t\r\n" ^ 0
  local function token(pattern)
    return P(pattern) * space
  end
  local function quoted(mark)
    return mark * C((1 - S(mark .. "\\\n")) ^ 0) * mark
  end
  local comma = token ","
  local text = token(P "u" ^ -1 * (quoted "'" + quoted '"'))
  local size = token(P "-" ^ -1 * R "09" ^ 1 / tonumber * S "Ll" ^ -1)
  local tuple = token "(" * Ct(((size * comma) ^ 1 * size ^ -1) ^ -1) * token ")"
  local entry = text * token ":" * (text + tuple + token "True" * Cc(true) + token "False" * Cc(false))
  return space * token "{" * Ct((entry * (comma + #P "}")) ^ 0) * token "}" * -1
end

local HEADER = header_grammar()
local KEY_TYPES = { descr = "string", fortran_order = "boolean", shape = "table" }

local function parse_header(text)
  local entries, header = HEADER:match(text) or {}, {}
  for i = 1, #entries, 2 do
    if type(entries[i + 1]) == KEY_TYPES[entries[i]] then
      header[entries[i]] = entries[i + 1]
    end
  end
  if #entries == 6 and header.descr and header.shape and header.fortran_order ~= nil then
    return header
  elseif text:find "descr['\"]%s*:%s*[%[(]" then
    refusal.raise("unsupported dtype: a structured one%s", text:find "|O" and " with pickled Python objects" or "")
  end
  local shown = refusal.quote(text:match "^.*%S" or "")
  refusal.raise("the header must be a dictionary of descr, fortran_order and shape, got %s", shown)
end

local function read_header(input)
  local magic = input:text(math.min(#MAGIC, input.left), "the magic string")
  if magic:find "^PK" then
    refusal.raise "not a .npy file but a zip archive; if NumPy wrote it, name it .npz"
  elseif magic:find "^\x80[\2-\5]" then
    refusal.raise "not a .npy file but pickled Python objects, which are never read"
  elseif magic ~= MAGIC:sub(1, #magic) then
    refusal.raise("not a .npy file: it starts with %s, not NumPy's magic string", refusal.quote(magic))
  end
  local version = ("%d.%d"):format(input:text(2, "the version"):byte(1, 2))
  local length_format = LENGTH_FORMATS[version]
  if not length_format then
    refusal.raise("unsupported .npy version %s; the known ones are 1.0, 2.0 and 3.0", version)
  end
  local length = length_format:unpack(input:text(length_format:packsize(), "the header's length"))
  return parse_header(input:header(length, LONGEST_HEADER))
end

local function parse_descr(descr)
  local order, code = descr:match "^([<>|=]?)(.*)"
  if not DTYPES[code] then
    local kind = OTHER_KINDS[code:match "^(%a)%d" or code]
    refusal.raise("unsupported dtype %s%s", refusal.quote(descr), kind and " (" .. kind .. ")" or "")
  end
  return DTYPES[code], order == ">"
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

---@param input opsh.Source
---@return opsh.Tensor
function npy.read(input)
  local header = read_header(input)
  local shape, dtype, big_endian = header.shape, parse_descr(header.descr)
  local extra = input.left - input:need_tensor(shape, dtype)
  if extra > 0 then
    refusal.raise("%d trailing bytes follow the data of %s", extra, refusal.describe(shape, dtype))
  end
  local tensor = header.fortran_order and read_column_major(input, shape, dtype) or input:tensor(shape, dtype)
  if big_endian then
    encoding.swap_bytes(tensor)
  end
  return tensor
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
