-- A model's .safetensors.index.json, whose `weight_map` names the file that holds each tensor. A shard is opened only
-- for its own members, and never stays open: a model may have more of them than a process may have files.

local catalog = require "opsh.formats.catalog"
local json = require "opsh.formats.json"
local refusal = require "opsh.formats.refusal"
local safetensors = require "opsh.formats.safetensors"

---@class opsh.Shard
---@field index opsh.Source
---@field name string
---@field members? opsh.Catalog

---@param shard opsh.Shard
---@param action fun(input: opsh.Source): any
---@return any
local function with_shard(shard, action)
  return refusal.within("shard " .. refusal.quote(shard.name), function()
    local input <close> = shard.index:open_beside(shard.name)
    if shard.name:find "%.bin$" then
      refusal.raise "it holds pickled objects, which are never read; use the model's .safetensors files"
    end
    return action(input)
  end)
end

---@param shard opsh.Shard
---@param read? fun(input: opsh.Source): opsh.Tensor
---@return function?
local function from_shard(shard, read)
  return read and function()
    return with_shard(shard, read)
  end
end

---@param shard opsh.Shard
---@param name string
---@return opsh.Member
local function describe(shard, name)
  shard.members = shard.members or with_shard(shard, safetensors.open)
  if not shard.members.describers[name] then
    refusal.raise("the index puts it in shard %s, which does not hold it", refusal.quote(shard.name))
  end
  local member = shard.members.describers[name]()
  member.read, member.read_bytes = from_shard(shard, member.read), from_shard(shard, member.read_bytes)
  return member
end

---@param reader opsh.JsonReader
---@param input opsh.Source
---@return opsh.Catalog
local function read_weight_map(reader, input)
  local members, by_name = catalog.new(), {}
  for name in reader:keys() do
    local file_name = reader:text()
    local shard = by_name[file_name] or { index = input, name = file_name }
    by_name[file_name] = shard
    members:add(name, function()
      return describe(shard, name)
    end)
  end
  return members
end

local shards = {}

---@param input opsh.Source
---@return opsh.Catalog
function shards.open(input)
  local reader, members = json.reader(input:header(input.size, catalog.LONGEST_HEADER)), nil
  for key in reader:keys() do
    if key == "weight_map" then
      members = read_weight_map(reader, input)
    else
      reader:skip()
    end
  end
  reader:finish()
  if not members then
    refusal.raise "not an index of shards: it has no weight_map"
  end
  return members --[[@as opsh.Catalog]]
end

return shards
