local group = ...
local case = group("reverse", { goal = 3 })

-- Shape, axes, dtype.
local CASES = {
  { { 1000 }, { 0 }, "float64" },
  { { 64, 64 }, { 1 }, "float32" },
  { { 100003 }, { 0 }, "float32" },
  { { 256, 512 }, { 0 }, "float32" },
  { { 256, 512 }, { 1 }, "float64" },
  { { 1001, 1003 }, { 0 }, "int32" },
  { { 1001, 1003 }, { 1 }, "float16" },
  { { 1001, 1003 }, { 0, 1 }, "bool" },
  { { 100000, 3 }, { 0 }, "float32" },
  { { 100000, 3 }, { 1 }, "int64" },
  { { 50000, 17 }, { 0 }, "float32" },
  { { 50000, 17 }, { 1 }, "int16" },
  { { 20000, 67 }, { 1 }, "int8" },
  { { 1080, 1920, 3 }, { 0 }, "uint8" },
  { { 1080, 1920, 3 }, { 1 }, "uint8" },
  { { 1080, 1920, 3 }, { 2 }, "uint8" },
  { { 1080, 1920, 3 }, { 0, 2 }, "uint8" },
  { { 16, 3, 224, 224 }, { 3 }, "float32" },
  { { 32, 64, 14, 14 }, { 1, 3 }, "bfloat16" },
  { { 5, 5, 5, 5, 5, 5, 5, 5 }, { 1, 3, 5, 7 }, "uint32" },
  { { 4096, 4096 }, { 0 }, "float32" },
  { { 4096, 4096 }, { 1 }, "float32" },
  { { 8000000 }, { 0 }, "float64" },
}

for _, row in ipairs(CASES) do
  local shape, axes, dtype = row[1], table.concat(row[2], ", "), row[3]
  local bytes = (tonumber(dtype:match "%d+") or 8) // 8
  for _, size in ipairs(shape) do
    bytes = bytes * size
  end
  case(("%s %s, axis %s"):format(table.concat(shape, "x"), dtype, axes)) {
    inputs = function()
      return { x = randint(0, dtype == "bool" and 2 or 100, shape):to(dtype), attrs = { axis = row[2] } }
    end,
    opsh = "ops.reverse(x, attrs)",
    peers = {
      numpy = dtype ~= "bfloat16" and ("np.flip(x, (%s,)).copy()"):format(axes) or nil,
      torch = dtype ~= "uint32" and ("torch.flip(x, (%s,))"):format(axes) or nil,
    },
    bytes = bytes,
  }
end

case "2x3 float32, axis 1" {
  inputs = function()
    return { x = randn({ 2, 3 }, "float32") }
  end,
  opsh = "ops.reverse(x, { axis = 1 })",
  peers = { numpy = "x[:, ::-1].copy()" },
  budget = 0.3e-6,
}
