local bytes = require "file_bytes"

local field, proto = bytes.field, bytes.tensor_proto

return {
  suffix = ".onnx",
  try = require "tensor_file",
  beside = { ["w.bin"] = "0123456789abcdef" },
  words = { field(5, ""), field(7, ""), field(15, ""), field(14, 1), field(1, -1), "../", "/", "\x80" },
  seeds = {
    bytes.onnx_model(proto("raw", { 2 }, 1, field(9, "12345678")), proto("typed", { 2 }, 7, field(7, { -1, 300 }))),
    bytes.onnx_model(proto("w", { 2, 2 }, 10, "", { "location", "w.bin", "offset", "4", "length", "8" })),
  },
}
