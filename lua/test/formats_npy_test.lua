local bytes = require "file_bytes"
local checks = require "file_checks"

local load, refuses = checks.for_extension "npy"
local holds_values = checks.holds_values

local MATRIX = { { 1, 2, 3 }, { 40, 50, 60 } }
local FLOATS = bytes.elements("<f", { 1, 2, 3, 40, 50, 60 })
local HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n"

describe(".npy", function()
  it("reads versions 1 to 3", function()
    for major = 1, 3 do
      holds_values(load(bytes.npy_with_header(HEADER, FLOATS, major)), "float32", { 2, 3 }, MATRIX)
    end
    refuses(bytes.npy_with_header(HEADER, FLOATS, 4), "version 4.0")
  end)

  it("reads each dtype in either byte order", function()
    local types = {
      { "uint8", "u1", "I1" },
      { "uint16", "u2", "I2" },
      { "uint32", "u4", "I4" },
      { "uint64", "u8", "I8" },
      { "int8", "i1", "i1" },
      { "int16", "i2", "i2" },
      { "int32", "i4", "i4" },
      { "int64", "i8", "i8" },
      { "float32", "f4", "f" },
      { "float64", "d", "d" },
    }
    for order in ("<>="):gmatch "." do
      for _, row in ipairs(types) do
        local content = bytes.npy(order .. row[2], "(3,)", bytes.elements(order .. row[3], { 1, 2, 100 }))
        holds_values(load(content), row[1], { 3 }, { 1, 2, 100 })
      end
    end
    holds_values(load(bytes.npy(">f2", "(2,)", "\x3c\x00\xc1\x00")), "float16", { 2 }, { 1, -2.5 })
  end)

  it("swaps every element of an array that several threads read", function()
    local pairs_of_values = bytes.elements(">i4", { 1, 256 }):rep(100000)
    local t = load(bytes.npy(">i4", "(200000,)", pairs_of_values))
    assert.is_true(t:bytes() == bytes.elements("<i4", { 1, 256 }):rep(100000))
  end)

  it("reads Fortran order at every rank", function()
    for rank = 0, 5 do
      local shape, count, values = { table.unpack({ 2, 3, 4, 1, 5 }, 1, rank) }, 1, {}
      for _, size in ipairs(shape) do
        count = count * size
      end
      for i = 1, count do
        values[i] = i - 1
      end
      local tuple = "(" .. table.concat(shape, ",") .. (rank > 0 and ",)" or ")")
      local t = load(bytes.npy(">i2", tuple, bytes.elements(">i2", values), true))
      assert.same(shape, t:shape())
      for stored = 0, count - 1 do
        local index, rest = {}, stored
        for axis, size in ipairs(shape) do
          index[axis], rest = rest % size, rest // size
        end
        assert.equal(stored, t:get(table.unpack(index)))
      end
    end
  end)

  it("reads headers as Python 2 and other writers spell them", function()
    for _, header in ipairs {
      "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L), }    \n",
      '{"shape":(2,3,),"fortran_order":False,"descr":"float32"}',
    } do
      holds_values(load(bytes.npy_with_header(header, FLOATS)), "float32", { 2, 3 }, MATRIX)
    end
  end)

  it("reads an empty array", function()
    holds_values(load(bytes.npy("<f4", "(0, 3)", "")), "float32", { 0, 3 }, {})
  end)

  it("takes any nonzero bool as true, like NumPy", function()
    assert.equal(("\0\1\1"):rep(200), load(bytes.npy("|b1", "(600,)", ("\0\2\255"):rep(200))):bytes())
  end)

  it("refuses other dtypes by name", function()
    refuses(bytes.npy("|O", "(1,)", "\x80\3"), "dtype", "pickled")
    refuses(bytes.npy("<c8", "(1,)", FLOATS), "dtype", "<c8", "complex")
    refuses(bytes.npy("<U2", "(1,)", FLOATS), "dtype", "strings")
    refuses(bytes.npy("<V2", "(1,)", FLOATS), "dtype", "bfloat16")
    refuses(bytes.npy_with_header(HEADER:gsub("'<f4'", "[('a', '<f4')]"), FLOATS), "dtype", "structured")
  end)

  it("refuses a header that is not the three keys", function()
    for from, to in pairs {
      ["False"] = "0",
      ["%(2, 3%)"] = "(6)",
      ["'shape'"] = "'size'",
      [", }"] = ", 'shape': (3, 2)}",
      ["}"] = "} os.exit()",
    } do
      refuses(bytes.npy_with_header(HEADER:gsub(from, to), FLOATS), "the header must be")
    end
  end)

  it("refuses sizes that the file cannot back", function()
    refuses(bytes.npy("<f8", "(1000000, 1000000)", FLOATS), "truncated", "8000000000000 bytes", "only 24")
    refuses(bytes.npy("<f8", "(4294967296, 4294967296)", ""), "elements")
    refuses(bytes.npy("<f8", "(18446744073709551617,)", ""), "axis 0")
    refuses(bytes.npy("<f8", "(-1,)", ""), "-1")
    refuses(bytes.npy("<f4", "(1,1,1,1,1,1,1,1,1,6)", FLOATS), "rank 10")
    refuses("\x93NUMPY\2\0\255\255\255\255", "4294967295", "limit")
  end)

  it("refuses missing and trailing bytes", function()
    local whole = bytes.npy_with_header(HEADER, FLOATS)
    for length = 1, #whole - 1 do
      refuses(whole:sub(1, length), "truncated")
    end
    refuses("", "empty")
    refuses(whole .. whole, #whole .. " trailing bytes")
  end)

  it("says what another kind of file is", function()
    refuses(bytes.zip {}, "zip archive")
    refuses("\x80\4\x95 and so on", "pickled")
    refuses("\27[2Jhello", "not a .npy file", "\\x1b")
  end)
end)
