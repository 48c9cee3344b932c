local bytes = require "file_bytes"
local checks = require "file_checks"

local load, refuses = checks.for_extension "safetensors"

local function entry(name, from, to, shape)
  return ('"%s":{"dtype":"I8","shape":[%s],"data_offsets":[%s,%s]}'):format(name, shape or to - from, from, to)
end

local function file(data, ...)
  return bytes.safetensors("{" .. table.concat({ ... }, ",") .. "}", data)
end

describe(".safetensors", function()
  it("reads entries in any order, with metadata, padding and unknown fields", function()
    local header = [[{ "w": { "data_offsets": [1, 5], "note": [{"a": -1.5e3}, null], "shape": [1, 2], "dtype": "BF16" },
      "__metadata__": {"format": "p\"t"}, ]]
    header = header .. entry("none", 1, 1, "0, 3") .. "," .. entry("n", 0, 1, "") .. "}   "
    local members = load(bytes.safetensors(header, "\xfb\x80\x3f\x20\xc0"))
    checks.holds_values(members.w, "bfloat16", { 1, 2 }, { { 1, -2.5 } })
    checks.holds_values(members.n, "int8", {}, -5)
    checks.holds_values(members.none, "int8", { 0, 3 }, {})
    assert.is_nil(members.__metadata__)
    assert.same({}, load(file ""))
  end)

  it("decodes escapes in names", function()
    assert.equal('ö/"\n😀', (next(load(file("x", entry([[\u00f6\/\"\n\ud83d\uDE00]], 0, 1))))))
    refuses(file("x", entry([[\ud83d]], 0, 1)), "invalid JSON")
    refuses(file("x", entry("\xff", 0, 1)), "UTF-8")
  end)

  it("refuses duplicate keys", function()
    refuses(file("xy", entry("a", 0, 1), entry("\\u0061", 1, 2)), 'duplicate key "a"')
    refuses(file("x", (entry("a", 0, 1):gsub("{", '{"dtype":"U8",'))), 'duplicate key "dtype"')
  end)

  it("refuses offsets that do not cover the data exactly", function()
    refuses(file("xyz", entry("a", 0, 2), entry("b", 1, 3)), 'member "b"', "overlap")
    refuses(file("xyz", entry("a", 0, 1), entry("b", 2, 3)), 'member "b"', "gap")
    refuses(file("xyz", entry("a", 0, 2)), "1 trailing bytes")
    refuses(file("x", entry("a", 0, 1 << 40)), "truncated", "1099511627776")
    refuses(file("xy", entry("a", 0, 2, "3")), "int8 [3] needs 3 bytes")
    refuses(file("xy", entry("a", 2, 0, "2")), "[2, 0]")
    refuses(file("x", entry("a", "18446744073709551616", "18446744073709551617", "1")), "data_offsets")
  end)

  it("refuses other dtypes and incomplete entries", function()
    refuses(file("x", (entry("a", 0, 1):gsub("I8", "F8_E8M0"))), 'member "a"', 'dtype "F8_E8M0"')
    refuses(file("", '"a":{"dtype":"I8","shape":[0]}'), "no data_offsets")
  end)

  it("refuses a header that is not strict JSON", function()
    for _, header in ipairs { "", "[]", "{", "{} x", "{,}", '{"a":1}', '{"__metadata__":' .. ("["):rep(100000) } do
      refuses(bytes.safetensors(header), "invalid JSON header")
    end
    for _, shape in ipairs { "-1", "1.0", "01", "1,", '"1"' } do
      refuses(file("x", entry("a", 0, 1, shape)), "invalid JSON header")
    end
  end)

  it("refuses a header's length that the file cannot back", function()
    refuses("\1\0\0", "truncated")
    refuses(("<I8"):pack(100) .. "{}", "truncated")
    refuses(("\255"):rep(8) .. "{}", "18446744073709551615", "limit")
  end)
end)
