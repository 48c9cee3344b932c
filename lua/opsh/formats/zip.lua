-- Lays out a zip archive of stored members, as pieces for file.write. Sizes and offsets always take the zip64 form,
-- so that a large archive takes no other path than a small one.

local checksum = require("opsh.core.zip").checksum

local VERSION = 45 -- 4.5 brought zip64
local MADE_ON_UNIX = 3 << 8 | VERSION
local UTF8_NAME = 1 << 11
local FIRST_DAY = 1 << 5 | 1 -- 1980-01-01: equal members give equal files
local READABLE_FILE = tonumber("100644", 8) << 16
local SEE_ZIP64 = 0xffffffff

local function zip64_field(format, ...)
  return ("<I2s2"):pack(1, format:pack(...))
end

---What a member's own header and its entry in the directory have in common.
local function description(name, crc, extra)
  return ("<I2I2I2I2I2I4I4I4I2I2"):pack(VERSION, UTF8_NAME, 0, 0, FIRST_DAY, crc, SEE_ZIP64, SEE_ZIP64, #name, #extra)
end

local function member_header(name, crc, size)
  local extra = zip64_field("<I8I8", size, size)
  return "PK\3\4" .. description(name, crc, extra) .. name .. extra
end

local function directory_entry(name, crc, size, offset)
  local extra = zip64_field("<I8I8I8", size, size, offset)
  local place = ("<I2I2I2I4I4"):pack(0, 0, 0, READABLE_FILE, SEE_ZIP64)
  return ("<c4I2"):pack("PK\1\2", MADE_ON_UNIX) .. description(name, crc, extra) .. place .. name .. extra
end

local function ending(count, size, offset)
  local few = math.min(count, 0xffff)
  local classic = ("<c4I2I2I2I2I4I4I2"):pack(
    "PK\5\6",
    0,
    0,
    few,
    few,
    math.min(size, SEE_ZIP64),
    math.min(offset, SEE_ZIP64),
    0
  )
  -- NumPy knows an empty archive by this record at its start.
  if count == 0 then
    return classic
  end
  local record = ("<I2I2I4I4I8I8I8I8"):pack(MADE_ON_UNIX, VERSION, 0, 0, count, count, size, offset)
  return ("<c4s8"):pack("PK\6\6", record) .. ("<c4I4I8I4"):pack("PK\6\7", 0, offset + size, 1) .. classic
end

local zip = { LONGEST_NAME = 0xffff }

---@param members { name: string, pieces: any[] }[]
---@return any[]
function zip.pieces(members)
  local pieces, entries, offset = {}, {}, 0
  for position, member in ipairs(members) do
    local crc, size = checksum(member.pieces)
    local header = member_header(member.name, crc, size)
    entries[position] = directory_entry(member.name, crc, size, offset)
    pieces[#pieces + 1] = header
    table.move(member.pieces, 1, #member.pieces, #pieces + 1, pieces)
    offset = offset + #header + size
  end
  local directory = table.concat(entries)
  pieces[#pieces + 1] = directory .. ending(#members, #directory, offset)
  return pieces
end

return zip
