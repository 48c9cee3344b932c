local bytes = require "file_bytes"

local data = ("\0\1\2\3"):rep(6)

return {
  suffix = ".npy",
  try = require "tensor_file",
  words = { "True", "False", "L", "u'", "(", ")", ",", "[", "|O", ">", "b1", "f2", "i8", "'shape': (0,), " },
  seeds = {
    bytes.npy("<f4", "(2, 3)", data),
    bytes.npy(">i2", "(2, 1, 3, 2)", data, true),
    bytes.npy("|b1", "(24,)", data),
    bytes.npy("<f8", "(7, 0, 3)", "", true),
    bytes.npy_with_header('{u"shape": (3L,), "descr": ">u8", "fortran_order": False}', data, 3),
  },
}
