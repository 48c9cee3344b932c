-- The members of a file that holds tensors by name. A format lists the names cheaply, describes a member when it is
-- asked to, and reads its data only after that, so one member costs no more than the header and its own bytes.

local encoding = require "opsh.core.encoding"
local refusal = require "opsh.formats.refusal"
local system = require "opsh.core.system"

---@class opsh.Member
---@field shape? integer[] of its values
---@field dtype? string in the file's own spelling if opsh has none
---@field format? string the block format, in place of a dtype
---@field unreadable? string why opsh cannot give its values, though the file is sound
---@field read? fun(input: opsh.Source): opsh.Tensor
---@field read_bytes? fun(input: opsh.Source): opsh.Tensor if they are not simply those of its values
---@field stored_size? integer goes with `read_bytes`

---@class opsh.Catalog
---@field names string[] in the order in which they are best read
---@field describers table<string, fun(): opsh.Member>
---@field unpacked table<string, integer> the size that each compressed member claims
---@field resource? any is closed with the catalog
local Catalog = {}
Catalog.__index = Catalog

local catalog = { MOST_MEMBERS = 1000000, LONGEST_HEADER = 100000000 }

local MOST_UNPACKED = 32 << 30

---@param resource? any
---@return opsh.Catalog
function catalog.new(resource)
  return setmetatable({ names = {}, describers = {}, unpacked = {}, resource = resource }, Catalog)
end

function Catalog:__close()
  local _ <close> = self.resource
end

---Why no tensor has this shape, or nil. A shape that is broken in other ways is for the format to refuse.
---@param shape integer[]
---@return string?
function catalog.beyond_rank(shape)
  if #shape > encoding.MAX_RANK then
    return ("a shape has at most rank %d, got rank %d"):format(encoding.MAX_RANK, #shape)
  end
end

---@param name string
---@param describe fun(): opsh.Member
function Catalog:add(name, describe)
  if not utf8.len(name) then
    refusal.raise("member %s: its name is not UTF-8", refusal.quote(name))
  elseif self.describers[name] then
    refusal.raise("duplicate member %s", refusal.quote(name))
  elseif #self.names == catalog.MOST_MEMBERS then
    refusal.raise("it has more members than the limit of %d", catalog.MOST_MEMBERS)
  end
  self.names[#self.names + 1], self.describers[name] = name, describe
end

---@param name string
---@return opsh.Member
function Catalog:describe(name)
  if not self.describers[name] then
    refusal.raise("it has no member %s; tensor.list gives the names", refusal.quote(name))
  end
  return refusal.for_member(name, self.describers[name])
end

---Judges the claims before anything is unpacked, even a member's header.
---@param sizes table<any, integer>
local function check_unpacked(sizes)
  local total, limit = 0.0, math.min(MOST_UNPACKED, system.memory())
  for _, size in pairs(sizes) do
    total = total + size
  end
  if total > limit then
    local reason = limit == MOST_UNPACKED and "" or ", this machine's memory"
    refusal.raise("it would unpack to %.0f bytes, above the limit of %d%s", total, limit, reason)
  end
end

---@param member opsh.Member
---@param raw? boolean
---@return string? why
local function obstacle(member, raw)
  if not (raw and member.read_bytes) then
    return member.unreadable
  end
end

---Refuses at once what would otherwise be read until the system kills the process.
---@param members table<any, opsh.Member>
---@param raw? boolean
local function check_room(members, raw)
  local needed = 0.0
  for _, member in pairs(members) do
    needed = needed + (raw and member.stored_size or encoding.byte_count(member.shape, member.dtype or "float64"))
  end
  if needed > system.memory() then
    refusal.raise("it would take %.0f bytes, above the limit of %d, this machine's memory", needed, system.memory())
  end
end

---@param member opsh.Member
---@param input opsh.Source
---@param raw? boolean
---@return opsh.Tensor
local function read(member, input, raw)
  if raw and member.read_bytes then
    return member.read_bytes(input)
  end
  local tensor = member.read(input)
  if not raw then
    return tensor
  end
  return (tensor:rank() == 0 and tensor:reshape { 1 } or tensor):view "uint8"
end

---@param member opsh.Member
---@param input opsh.Source
---@param raw? boolean
---@return opsh.Tensor
function catalog.read_member(member, input, raw)
  if obstacle(member, raw) then
    refusal.raise("%s", member.unreadable)
  end
  check_room({ member }, raw)
  return read(member, input, raw)
end

---@param input opsh.Source
---@param name string
---@param raw? boolean
---@return opsh.Tensor
function Catalog:read_one(input, name, raw)
  refusal.for_member(name, check_unpacked, { self.unpacked[name] })
  return refusal.for_member(name, catalog.read_member, self:describe(name), input, raw)
end

---Lets the other members be used, but no code overlook these: naming one is an error, and so is a loop over all.
---@param tensors table<string, opsh.Tensor>
---@param path string
---@param reasons table<string, string>
---@param first string
---@return table<string, opsh.Tensor>
local function with_unreadable(tensors, path, reasons, first)
  return setmetatable(tensors, {
    __index = function(_, name)
      if reasons[name] then
        refusal.pass_on(path, reasons[name])
      end
    end,
    __pairs = function()
      error(path .. ": " .. reasons[first], 0)
    end,
  })
end

---@param input opsh.Source
---@param raw? boolean
---@return table<string, opsh.Tensor>
function Catalog:read_all(input, raw)
  check_unpacked(self.unpacked)
  local members, tensors, reasons, first_unreadable = {}, {}, {}, nil
  for _, name in ipairs(self.names) do
    local member = self:describe(name)
    if obstacle(member, raw) then
      reasons[name] = ("member %s: %s"):format(refusal.quote(name), member.unreadable)
      first_unreadable = first_unreadable or name
    else
      members[name] = member
    end
  end
  if first_unreadable and not next(members) then
    refusal.raise("%s", reasons[first_unreadable])
  end
  check_room(members, raw)
  for _, name in ipairs(self.names) do
    tensors[name] = members[name] and refusal.for_member(name, read, members[name], input, raw)
  end
  return first_unreadable and with_unreadable(tensors, input.path, reasons, first_unreadable) or tensors
end

---@return table<string, opsh.Member>
function Catalog:list()
  local listed = {}
  for name, describe in pairs(self.describers) do
    local ok, member = pcall(describe)
    if ok then
      listed[name] =
        { dtype = member.dtype, format = member.format, shape = member.shape, unreadable = member.unreadable }
    elseif type(member) == "string" then
      listed[name] = { unreadable = member }
    else
      error(member, 0)
    end
  end
  return listed
end

return catalog
