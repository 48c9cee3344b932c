-- The shapes of a batched matrix product, for `matmul` and `matmul_integer`.

local common = require "opsh.stock.common"

local matrices = {}

local MOST_RANK = 4

matrices.MODELS = {
  { M = 128, N = 768, K = 768 }, -- BERT
  { M = 1, N = 1024, K = 4096 }, -- Llama's keys, for one token
  { M = 4, N = 256, K = 11008 }, -- and a shard of its down projection
  { M = 197, N = 197, K = 64, ["Batch -1"] = 12 }, -- ViT's scores
}
for _, model in ipairs(matrices.MODELS) do
  local rank = model["Batch -1"] and 3 or 2
  model["A rank"], model["B rank"] = rank, rank
end

---@param shapes opsh.Shapes of A and B
---@return integer[]
function matrices.product_shape(shapes)
  local a, b = shapes.A, shapes.B
  if #a == 0 or #b == 0 then
    common.refuse("A and B must have rank 1 or more, got shapes %s and %s", a, b)
  end
  local columns, rows = a[#a], b[math.max(#b - 1, 1)]
  if common.differ(columns, rows) then
    common.refuse("cannot multiply %s by %s: A has %d columns, and B has %d rows", a, b, columns, rows)
  end
  local shape = common.broadcast(table.move(a, 1, #a - 2, 1, {}), table.move(b, 1, #b - 2, 1, {}))
  if not shape then
    common.refuse("the leading axes of A and B must broadcast, got shapes %s and %s", a, b)
  end
  ---@cast shape -?
  if #a > 1 then
    table.insert(shape, a[#a - 1])
  end
  if #b > 1 then
    table.insert(shape, b[#b])
  end
  return shape
end

---@param g opsh.Draw
---@param most_terms? integer
---@return integer[] a
---@return integer[] b
function matrices.draw_shapes(g, most_terms)
  local rank_a, rank_b = g:rank("A", 1, MOST_RANK), g:rank("B", 1, MOST_RANK)
  local m, n = rank_a > 1 and g:size { name = "M" }, rank_b > 1 and g:size { name = "N" }
  local k = g:size { name = "K", max = most_terms }
  local a, b = m and { m, k } or { k }, n and { k, n } or { k }
  for back = 1, math.max(rank_a, rank_b) - 2 do
    local size = g:size { name = "Batch -" .. back }
    local in_a, in_b = back <= rank_a - 2, back <= rank_b - 2
    local stretched = in_a and in_b and g:choose { "neither", "A", "B" }
    if in_a then
      table.insert(a, 1, stretched == "A" and 1 or size)
    end
    if in_b then
      table.insert(b, 1, stretched == "B" and 1 or size)
    end
  end
  return a, b
end

return matrices
