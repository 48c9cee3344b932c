-- NumPy's .npz: a zip archive with one .npy file for each name.

local catalog = require "opsh.formats.catalog"
local core = require "opsh.core.zip"
local npy = require "opsh.formats.npy"
local refusal = require "opsh.formats.refusal"
local source = require "opsh.formats.source"
local zip = require "opsh.formats.zip"

local STORED, DEFLATE = 0, 8
-- Deflate spends at least two bits on 258 bytes.
local BEST_RATIOS = { [STORED] = 1, [DEFLATE] = 1032 }

---@param entry opsh.ZipMember
---@return boolean
local function is_backed(entry)
  return entry.size <= entry.packed_size * BEST_RATIOS[entry.method]
end

---@param archive opsh.ZipArchive
---@param position integer
---@param size integer
---@return opsh.Member
local function start_member(archive, position, size)
  archive:select(position)
  return npy.describe(source.new(archive, archive.fill, size))
end

---@param archive opsh.ZipArchive
---@param position integer
---@param entry opsh.ZipMember
---@return opsh.Member
local function describe(archive, position, entry)
  if not BEST_RATIOS[entry.method] then
    return { unreadable = ("unsupported compression method %d; NumPy writes stored or deflate"):format(entry.method) }
  elseif not is_backed(entry) then
    refusal.raise("it claims a size of %d bytes, which its %d in the file cannot back", entry.size, entry.packed_size)
  end
  local member = start_member(archive, position, entry.size)
  function member.read(input)
    local tensor = catalog.read_member(start_member(archive, position, entry.size), input)
    -- Only a read past the end verifies the checksum.
    if archive:read(1) ~= "" then
      refusal.raise "it unpacks to more than its stated size"
    end
    return tensor
  end
  return member
end

local npz = {}

---@param input opsh.Source
---@return opsh.Catalog
function npz.open(input)
  local archive, room = core.open(input.path), input.size
  local members = catalog.new(archive)
  for position, entry in ipairs(archive:members()) do
    if entry.packed_size > room then
      local fault = "overlap other members or pass the end of the file"
      refusal.raise("member %s: its %d bytes %s", refusal.quote(entry.name), entry.packed_size, fault)
    end
    room = room - entry.packed_size
    local is_folder = entry.size == 0 and entry.name:sub(-1) == "/"
    if not is_folder then
      local name = entry.name:gsub("%.npy$", "")
      members:add(name, function()
        return describe(archive, position, entry)
      end)
      if entry.method == DEFLATE and is_backed(entry) then
        members.unpacked[name] = entry.size
      end
    end
  end
  return members
end

local function member_file(member)
  local name = member.name .. ".npy"
  if #name > zip.LONGEST_NAME then
    refusal.raise("a name in a zip archive has at most %d bytes, got %d", zip.LONGEST_NAME, #name)
  elseif name:find "[\0-\31]" then
    refusal.raise "a name in a zip archive cannot hold control characters"
  end
  return { name = name, pieces = npy.pieces(member.tensor) }
end

---@param members opsh.NamedTensor[]
---@return any[]
function npz.pieces(members)
  local files = {}
  for position, member in ipairs(members) do
    files[position] = refusal.for_member(member.name, member_file, member)
  end
  return zip.pieces(files)
end

return npz
