-- The sizes at which kernels go wrong: the small ones, and the neighbours of vector widths, tiles and pages.

local edges = {}

---@type integer[]
edges.SIZES = {}
for size = 0, 18 do
  table.insert(edges.SIZES, size)
end
for _, block in ipairs { 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048, 4096 } do
  for size = block - 1, block + 1 do
    table.insert(edges.SIZES, size)
  end
end
-- Tails of more than one element, and sizes that are round only in decimal.
for _, size in ipairs {
  20,
  28,
  38,
  40,
  66,
  75,
  80,
  100,
  130,
  143,
  258,
  300,
  518,
  768,
  1000,
  1030,
  1543,
  2062,
  3000,
  4103,
  5000,
} do
  table.insert(edges.SIZES, size)
end
table.sort(edges.SIZES)

---Past the range of 16-bit indices, signed and unsigned.
edges.LONG = { 32771, 66003 }

---@param low integer
---@param high integer
---@return integer[]
function edges.between(low, high)
  local sizes = {}
  for _, size in ipairs(edges.SIZES) do
    if size >= low and size <= high then
      table.insert(sizes, size)
    end
  end
  return sizes
end

---Two sizes that are both past a block, for tiled and threaded paths.
edges.PAIRS = {
  { 4, 4 },
  { 8, 8 },
  { 7, 9 },
  { 16, 16 },
  { 17, 33 },
  { 33, 17 },
  { 32, 64 },
  { 64, 64 },
  { 65, 129 },
  { 129, 65 },
  { 9, 1027 },
  { 1027, 9 },
  { 256, 256 },
  { 259, 261 },
}

---The sizes from which a fresh draw picks, and the product of a case's sizes past which it picks small ones.
---@type table<string, { product: number, [integer]: integer }>
edges.SCALES = {
  least = { product = math.huge, 0 },
  one = { product = math.huge, 1 },
  -- Mostly above 1, so that strides matter.
  small = { product = 2000, 1, 2, 2, 3, 3, 4, 5 },
  -- Past one tile, with a tail.
  ragged = { product = 20000, 5, 7, 9, 11, 13, 15, 17, 19, 27 },
  -- What fast paths ask for.
  round = { product = 4000, 1, 1, 4, 8, 8, 16, 16, 32, 64 },
  mixed = { product = 2000, 1, 1, 2, 3, 4, 5, 7, 8, 8, 9, 16 },
  any = table.move(edges.SIZES, 2, #edges.between(0, 300), 1, { product = 6000 }),
}

---@param random opsh.Random
---@param scale string
---@param product number of the sizes drawn before
---@return integer
function edges.pick(random, scale, product)
  local sizes = edges.SCALES[scale]
  local size = sizes[random:int(1, #sizes)]
  return product * size > sizes.product and math.min(size, random:int(1, 3)) or size
end

return edges
