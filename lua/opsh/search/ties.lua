-- Values of any dtype that are equal or nearly so, bit by bit: extremes, special values and their neighbours.

local floats = require "opsh.search.floats"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local ties = {}

---Each cluster is a value, then that value with one byte changed.
ties.CLUSTER = 8

---@param dtype string
---@return string[] the bytes of each
local function centres(dtype)
  local info, found = values.DTYPES[dtype], {}
  local function add(bytes)
    found[#found + 1] = bytes
  end
  if info.kind == "float" then
    for _, value in ipairs(floats.specials(dtype)) do
      add(tensors.full({}, value, dtype):bytes())
    end
    for _, value in ipairs { 0, 0, math.huge, 1, -1, 0.1, 3e-9, 1000, info.largest, -info.largest } do
      add(tensors.rounded(tensors.full({}, value), dtype):bytes())
    end
  end
  -- As integers: 0, -1, 1, the extremes, and where each narrower width and float format runs out.
  local limits = { 0, -1, 1, 127, 255, 32767, 65535, 1 << 24, (1 << 31) - 1, -(1 << 31), 1 << 32, 1 << 53, -(1 << 53) }
  for _, value in ipairs(info.kind == "float" and {} or limits) do
    add(string.pack("<j", value):sub(1, info.size))
  end
  add(("\255"):rep(info.size - 1) .. "\127")
  add(("\0"):rep(info.size - 1) .. "\128")
  local random = tensors.random("ties " .. dtype)
  while #found < 32 do
    add(random:bits({}, dtype):bytes())
  end
  return found
end

---@param bytes string
---@param position integer
---@param change integer
---@return string
local function with_byte_moved(bytes, position, change)
  return bytes:sub(1, position - 1) .. string.char((bytes:byte(position) + change) % 256) .. bytes:sub(position + 1)
end

---@param bytes string
---@return string
local function predecessor(bytes)
  local width = "<I" .. #bytes
  return string.pack("<j", string.unpack(width, bytes) - 1):sub(1, #bytes)
end

---@type table<string, opsh.Tensor>
local pools = {}

---@param dtype string
---@return opsh.Tensor values cluster after cluster
function ties.pool(dtype)
  if dtype == "bool" then
    return tensors.construct(nil, { false, true, true, false, true, false, false, true })
  elseif not pools[dtype] then
    local parts, size = {}, values.DTYPES[dtype].size
    for i, centre in ipairs(centres(dtype)) do
      local high, middle = with_byte_moved(centre, size // 2 + 1, 1), with_byte_moved(centre, (size + 1) // 2, 128)
      local neighbours = with_byte_moved(centre, 1, 1) .. predecessor(centre) .. with_byte_moved(centre, size, 128)
      parts[i] = centre .. centre .. neighbours .. high .. middle .. with_byte_moved(centre, size, 1)
    end
    pools[dtype] = tensors.from_bytes(table.concat(parts), dtype, { #parts * ties.CLUSTER })
  end
  return pools[dtype]
end

---Indices into a pool, of which centres get a larger share.
---@param random opsh.Random
---@param shape integer[]
---@param pool opsh.Tensor
---@return opsh.Tensor
function ties.pick(random, shape, pool)
  return random:randint(0, pool:numel() // ties.CLUSTER, shape) * ties.CLUSTER
    + random:randint(-4, ties.CLUSTER, shape):clamp(0)
end

---For each index: the same, another of its cluster, or any.
---@param random opsh.Random
---@param indices opsh.Tensor
---@param pool opsh.Tensor
---@return opsh.Tensor
function ties.pick_near(random, indices, pool)
  local shape = indices:shape()
  local chance = random:randint(0, 4, shape, "uint8")
  local sibling = (indices / ties.CLUSTER):floor():to "int64" * ties.CLUSTER + random:randint(0, ties.CLUSTER, shape)
  return tensors.where(
    chance:eq(0),
    indices,
    tensors.where(chance:eq(1), random:randint(0, pool:numel(), shape), sibling)
  )
end

---@param pool opsh.Tensor
---@param indices opsh.Tensor
---@return opsh.Tensor
function ties.gather(pool, indices)
  return pool:take(0, indices:reshape(-1)):reshape(indices:shape())
end

return ties
