local group = ...
local forward = group("squared_l2_distance", { goal = 5 })
local backward = group("gradient operators", { goal = 3 })

-- Rows, width, Y's rows, dtype.
local CASES = {
  { 2, 3, 2, "float32", budget = 0.3e-6 },
  { 32, 100, 32, "float64" },
  { 64, 128, 1, "float32" },
  { 256, 512, 256, "float32" },
  { 256, 512, 1, "float64" },
  { 1001, 333, 1001, "float32" },
  { 100000, 1, 100000, "float32" },
  { 100000, 3, 100000, "float32" },
  { 100000, 3, 1, "float64" },
  { 50000, 7, 1, "float32" },
  { 20000, 20, 20000, "float64" },
  { 10000, 50, 10000, "float32" },
  { 1, 1000003, 1, "float32" },
  { 1000, 1000, 1000, "float64" },
  { 4096, 4096, 4096, "float32" },
  { 100000, 100, 1, "float32" },
}

local function forward_inputs(rows, width, y_rows, dtype)
  return { x = randn({ rows, width }, dtype), y = randn({ y_rows, width }, dtype) }
end

for _, row in ipairs(CASES) do
  local rows, width, y_rows, dtype = table.unpack(row)
  local name = ("%dx%d %s%s"):format(rows, width, dtype, y_rows == rows and "" or ", one row of Y")
  local bytes = rows * width * (dtype == "float32" and 4 or 8)
  forward(name) {
    inputs = function()
      return forward_inputs(table.unpack(row))
    end,
    opsh = "ops.squared_l2_distance(x, y)",
    peers = {
      numpy = "(np.einsum('ij,ij->i', s := x - y, s), s)",
      numpy_vecdot = "(np.vecdot(s := x - y, s), s)",
      torch = "(torch.linalg.vecdot(s := x - y, s), s)",
      torch_norm = "(torch.linalg.vector_norm(s := x - y, dim=1).square_(), s)",
    },
    bytes = y_rows == rows and bytes * 3 // 2 or bytes,
    budget = row.budget,
  }
  local gradients = y_rows == rows and "(d := s * (g + g), -d)" or "(s * (h := g + g), -(h.T @ s))"
  backward("squared_l2_distance_grad " .. name) {
    inputs = function()
      local inputs = forward_inputs(table.unpack(row))
      inputs.s, inputs.g = select(2, ops.squared_l2_distance(inputs.x, inputs.y)), randn({ rows, 1 }, dtype)
      return inputs
    end,
    opsh = "ops.squared_l2_distance_grad(x, y, s, g)",
    peers = { numpy = gradients, torch = gradients },
    bytes = y_rows == rows and bytes * 3 // 2 or bytes,
    budget = row.budget,
  }
end
