local bytes = require "file_bytes"

local field = bytes.field

return {
  suffix = ".pb",
  try = require "tensor_file",
  words = { field(1, 0), field(1, -1), field(2, 9), field(2, 16), field(5, 1), field(9, ""), field(14, 1), "\x80" },
  seeds = {
    field(1, 2) .. field(1, 1) .. field(2, 1) .. field(8, "name") .. field(9, "12345678"),
    field(1, { 3 }) .. field(2, 3) .. field(5, { -128, 0 }) .. field(5, 127),
    field(1, 2) .. field(2, 13) .. field(11, { -1, 1 << 40 }),
    field(1, 2) .. field(2, 10) .. field(5, { 0x3c00, 0xffff }),
    field(1, 2) .. field(2, 11) .. field(10, "12345678") .. "\x5112345678",
    field(2, 9) .. field(9, "\1"),
  },
}
