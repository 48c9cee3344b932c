local bytes = require "file_bytes"
local checks = require "file_checks"
local formats = require "opsh.formats"

local load, refuses = checks.for_extension "pb"
local field, holds_values = bytes.field, checks.holds_values

local function proto(dims, data_type, ...)
  return field(1, dims) .. field(2, data_type) .. table.concat { ... }
end

describe("ONNX .pb", function()
  it("reads raw_data, with fields in any order and unknown ones among them", function()
    local raw = field(9, bytes.elements("<i2", { 1, -2 }))
    local unknown = field(8, "name") .. field(99, 7) .. "\xa5\6four" .. "\xa1\6eight..."
    holds_values(
      load(raw .. unknown .. field(2, 5) .. field(1, 2) .. field(1, 1)),
      "int16",
      { 2, 1 },
      { { 1 }, { -2 } }
    )
  end)

  it("reads each dtype from its typed field", function()
    for _, row in ipairs {
      { "uint8", 2, 5, { 0, 255 } },
      { "int8", 3, 5, { -128, 127 } },
      { "uint16", 4, 5, { 0, 65535 } },
      { "int16", 5, 5, { -32768, 300 } },
      { "int32", 6, 5, { -(1 << 31), (1 << 31) - 1 } },
      { "int32", 6, 5, { 0xffffffff, 1 }, { -1, 1 } },
      { "int64", 7, 7, { math.mininteger, (1 << 62) + 1 } },
      { "uint32", 12, 11, { 0, 0xffffffff } },
      { "uint64", 13, 11, { 1, math.mininteger }, { 1, 2 ^ 63 } },
      { "bool", 9, 5, { 1, 0 }, { true, false } },
      { "float16", 10, 5, { 0x3c00, 0xc100 }, { 1, -2.5 } },
      { "bfloat16", 16, 5, { 0x3f80, 0xc020 }, { 1, -2.5 } },
      { "float32", 1, 4, bytes.elements("<f", { 1, -2.5 }), { 1, -2.5 } },
      { "float64", 11, 10, bytes.elements("<d", { 0.1, -2.5 }), { 0.1, -2.5 } },
    } do
      holds_values(load(proto({ 2 }, row[2], field(row[3], row[4]))), row[1], { 2 }, row[5] or row[4])
    end
  end)

  it("joins the packed and unpacked parts of a field", function()
    holds_values(
      load(proto({ 4 }, 7, field(7, { 1, 2 }), field(7, -3), field(7, { 4 }))),
      "int64",
      { 4 },
      { 1, 2, -3, 4 }
    )
    local unpacked = "\x25" .. ("<f"):pack(1.5)
    holds_values(load(proto({ 2 }, 1, unpacked, field(4, ("<f"):pack(2)))), "float32", { 2 }, { 1.5, 2 })
  end)

  it("reads a scalar and an empty tensor", function()
    holds_values(load(field(2, 7) .. field(7, 5)), "int64", {}, 5)
    holds_values(load(proto({ 0, 3 }, 1)), "float32", { 0, 3 }, {})
  end)

  it("refuses data that does not match its description", function()
    refuses(proto({ 1 << 40 }, 1, field(9, "four")), "needs 4398046511104 bytes", "raw_data holds 4")
    refuses(proto({ 3 }, 7, field(7, { 1, 2 })), "int64 [3]")
    refuses(proto({ 1 }, 1), "float32 [1]")
    refuses(proto({ -1 }, 1), "-1")
    refuses(proto({ 1 }, 1, field(7, { 1 })), "float_data", "int64_data")
    refuses(proto({ 1 }, 2, field(9, "x"), field(5, { 1 })), "raw_data", "int32_data")
    refuses(proto({ 1 }, 2, field(5, { 256 })), "256", "uint8")
    refuses(proto({ 1 }, 6, field(5, { 1 << 40 })), "int32")
    refuses(proto({ 1 }, 9, field(9, "\2")), "0 or 1")
  end)

  it("refuses what is not one numeric tensor with its data", function()
    refuses(proto({ 1 }, 8, field(6, "text")), "dtype", "STRING")
    refuses(proto({ 1 }, 18, field(9, "x")), "dtype", "FLOAT8E4M3FNUZ")
    refuses(proto({ 1 }, 1, field(13, field(1, "location")), field(14, 1)), "external")
    refuses(proto({ 1 }, 1, field(3, "")), "segment")
    refuses(field(1, 8) .. field(2, "a model's producer"), "not a TensorProto")
    refuses(field(1, 3), "no data_type")
  end)

  it("refuses broken protobuf", function()
    refuses("\8\x80", "truncated")
    refuses("\8" .. ("\xff"):rep(10), "64 bits")
    refuses(proto({ 1 }, 7, field(7, ("\xff"):rep(10) .. "\1")), "64 bits")
    refuses(proto({ 1 }, 7, field(7, "\x80"), field(7, "\1")), "ends within a number")
    refuses("\x4a" .. bytes.varint(-1), "truncated", "18446744073709551615")
    refuses("\0\0", "not a TensorProto")
  end)

  it("loads every tensor of ONNX's own tests that has one of opsh's dtypes", function()
    local find <close> = assert(io.popen "find /usr/share/libonnx-testdata -name '*.pb'")
    local loaded = 0
    for path in find:lines() do
      local ok, message = pcall(formats.load, path)
      if ok then
        loaded = loaded + 1
      else
        local is_container = path:find "seq" or path:find "_opt"
        local lacks_dtype = message:find "STRING$" or message:find "FNUZ$" or message:find "INT4$"
        assert(is_container or lacks_dtype, message)
      end
    end
    assert.is_true(loaded > 3000)
  end)
end)
