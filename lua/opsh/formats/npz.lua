-- NumPy's .npz: a zip archive with one .npy file for each name.

local core = require "opsh.core.zip"
local memory_size = require("opsh.core.file").memory_size
local npy = require "opsh.formats.npy"
local refusal = require "opsh.formats.refusal"
local source = require "opsh.formats.source"
local zip = require "opsh.formats.zip"

local STORED, DEFLATE = 0, 8
-- Deflate spends at least two bits on 258 bytes.
local BEST_RATIOS = { [STORED] = 1, [DEFLATE] = 1032 }
local MOST_UNPACKED = 32 << 30

local function check_member(member, room)
  local ratio = BEST_RATIOS[member.method]
  if not ratio then
    refusal.raise("unsupported compression method %d; NumPy writes stored or deflate", member.method)
  elseif not utf8.len(member.name) then
    refusal.raise "its name is not UTF-8"
  elseif member.packed_size > room then
    refusal.raise("its %d bytes overlap other members or pass the end of the file", member.packed_size)
  elseif member.size > member.packed_size * ratio then
    refusal.raise("it claims a size of %d bytes, which its %d in the file cannot back", member.size, member.packed_size)
  end
end

---Judges every stated size before anything is unpacked.
local function check_sizes(members, file_size)
  local room, unpacked = file_size, 0
  for _, member in ipairs(members) do
    refusal.for_member(member.name, check_member, member, room)
    room = room - member.packed_size
    unpacked = unpacked + (member.method == DEFLATE and member.size or 0)
  end
  local limit = math.min(MOST_UNPACKED, memory_size())
  if unpacked > limit then
    local reason = limit == MOST_UNPACKED and "" or ", this machine's memory"
    refusal.raise("it would unpack to %d bytes, above the limit of %d%s", unpacked, limit, reason)
  end
end

local function read_member(archive, position, size)
  archive:select(position)
  local tensor = npy.read(source.new(archive, archive.fill, size))
  -- Only a read past the end verifies the checksum.
  if archive:read(1) ~= "" then
    refusal.raise "it unpacks to more than its stated size"
  end
  return tensor
end

local npz = {}

---@param input opsh.Source
---@param path string
---@return table<string, opsh.Tensor>
function npz.read(input, path)
  local archive <close> = core.open(path)
  local members, tensors = archive:members(), {}
  check_sizes(members, input.size)
  for position, member in ipairs(members) do
    local name = member.name:gsub("%.npy$", "")
    local is_folder = member.size == 0 and member.name:sub(-1) == "/"
    if tensors[name] then
      refusal.raise("duplicate member %s", refusal.quote(name))
    elseif not is_folder then
      tensors[name] = refusal.for_member(member.name, read_member, archive, position, member.size)
    end
  end
  return tensors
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
