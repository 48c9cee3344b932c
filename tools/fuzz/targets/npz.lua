local bytes = require "file_bytes"
local npz = require "opsh.formats.npz"

local small = bytes.npy("<i4", "(2, 2)", ("\1\2\3\4"):rep(4), true)
local zeros = bytes.npy("|b1", "(900,)", ("\0"):rep(900))

local zip64 = npz.pieces { { name = "a", tensor = eye(2) }, { name = "größe", tensor = arange(3, "int8") } }
for position, piece in ipairs(zip64) do
  zip64[position] = type(piece) == "string" and piece or piece:bytes()
end

return {
  suffix = ".npz",
  try = require "tensor_file",
  words = { "PK\1\2", "PK\3\4", "PK\5\6", "PK\6\6", "PK\6\7", "\1\0\8\0", ".npy", "/" },
  seeds = {
    bytes.zip { { "a.npy", small }, { "folder/", "" }, { "b.npy", small } },
    bytes.zip { { "pad.npy", zeros, method = 8 }, { "a.npy", small, method = 8 } },
    table.concat(zip64),
  },
}
