local bytes = require "file_bytes"

local key = bytes.gguf_key
local WORDS = key("words", 9, ("<I4I8s8s8"):pack(8, 2, "one", "two"))
local NESTED = key("nested", 9, ("<I4I8I4I8i2"):pack(9, 1, 3, 1, -1))

return {
  suffix = ".gguf",
  try = require "tensor_file",
  words = { ("<I4"):pack(9), ("<I4"):pack(39), ("<I8"):pack(32), ("<I8"):pack(256), ("<i8"):pack(-1), WORDS },
  seeds = {
    bytes.gguf({ { "w", { 2, 1 }, 0, "12345678" }, { "none", { 0 }, 30, "" } }, { WORDS, NESTED }),
    bytes.gguf(
      { { "q", { 32, 2 }, 2, ("123456789"):rep(4) }, { "other", { 32 }, 7, ("x"):rep(24) } },
      { key("general.alignment", 4, ("<I4"):pack(2)) },
      2
    ),
  },
}
