local bytes = require "file_bytes"
local checks = require "file_checks"
local shell = require "shell"

local load, refuses = checks.for_extension "gguf"
local gguf, key = bytes.gguf, bytes.gguf_key

local F32, Q4_0, Q5_1, I16 = 0, 2, 7, 25
local PLAIN = { "w", { 3, 2 }, F32, bytes.elements("<f", { 1, 2, 3, 4, 5, 6 }) }
-- A scale of 0.5, then 16 codes that stand for -8 and 16 that stand for 7.
local BLOCK = "\0\x38" .. ("\xf0"):rep(16)

describe(".gguf", function()
  it("reads plain members, with row-major shapes", function()
    local members = load(gguf { PLAIN, { "n", {}, I16, "\xfe\xff" }, { "none", { 0, 2 }, F32, "" } })
    checks.holds_values(members.w, "float32", { 2, 3 }, { { 1, 2, 3 }, { 4, 5, 6 } })
    checks.holds_values(members.n, "int16", {}, -2)
    assert.same({ 2, 0 }, members.none:shape())
    assert.same({}, load(gguf({}):sub(1, 24)))
  end)

  it("decodes a packed member, or gives its bytes", function()
    local file = gguf { PLAIN, { "q", { 64, 1 }, Q4_0, BLOCK .. BLOCK } }
    checks.holds_values(load(file, "q"):take(1, { 0, 16, 32 }), "float64", { 1, 3 }, { { -4, 3.5, -4 } })
    local raw = load(file, "q", { raw = true })
    assert.same({ "uint8", { 1, 36 }, BLOCK .. BLOCK }, { raw:dtype(), raw:shape(), raw:bytes() })
  end)

  it("lists members that it cannot decode, and takes a user's format for them", function()
    local file = gguf { { "q", { 32, 1 }, Q5_1, ("\1"):rep(24) }, { "new", { 5 }, 99, "?" }, PLAIN }
    local folder <close> = shell.folder { ["m.gguf"] = file }
    local listed = tensor.list(folder.path .. "/m.gguf")
    assert.same({ dtype = "float32", shape = { 2, 3 } }, listed.w)
    assert.same({ "q5_1", { 1, 32 } }, { listed.q.format, listed.q.shape })
    shell.holds(listed.q.unreadable, 'declare format "q5_1" { block = 32, bytes = 24')
    shell.holds(listed.new.unreadable, "ggml type 99")
    assert.same({ 21, 24 }, { load(file, "w"):sum(), load(file, "q", { raw = true }):sum() })
    local declare =
      'format "q5_1" { block = 32, bytes = 24, decode = function(b) return b:pad({ 0, 0 }, { 0, 8 }) end }'
    assert.same({ 0, "24.0\n" }, { folder:opsh("-e", declare .. 'print(tensor.load("m.gguf", "q"):sum())') })
  end)

  it("passes metadata of every kind, and obeys its alignment", function()
    local words = {}
    for i = 1, 20000 do
      words[i] = ("<s8"):pack(("x"):rep(i == 777 and 200000 or i % 11))
    end
    local keys = {
      key("tokens", 9, ("<I4I8"):pack(8, #words) .. table.concat(words)),
      key("nested", 9, ("<I4I8I4I8i2I4I8"):pack(9, 2, 3, 1, -1, 8, 0)),
      key("name", 8, ("<s8"):pack "model"),
      key("general.alignment", 4, ("<I4"):pack(256)),
    }
    for kind, size in pairs { [0] = 1, 1, 2, 2, 4, 4, 4, 1, [10] = 8, [11] = 8, [12] = 8 } do
      table.insert(keys, 1, key("number " .. kind, kind, ("\1"):rep(size)))
    end
    assert.equal(21, load(gguf({ { "n", {}, I16, "12" }, PLAIN }, keys, 256), "w"):sum())
  end)

  it("refuses other files and versions", function()
    refuses("GGML" .. ("\0"):rep(20), "not a GGUF file")
    refuses("GGUF\1\0\0\0", "version 1")
    refuses("GGUF\0\0\0\3", "big-endian")
  end)

  it("refuses counts that the file cannot back", function()
    refuses(("<c4I4i8I8"):pack("GGUF", 3, -1, 0), "18446744073709551615 tensors", "limit")
    refuses(gguf({}, { key("k", 8, ("<i8"):pack(-1)) }), "truncated")
    refuses(gguf({}, { key("k", 9, ("<I4I8"):pack(8, 1 << 61)) }), "truncated")
    refuses(gguf({}, { key("k", 9, ("<I4I8"):pack(10, 1 << 61)) }), "truncated")
    refuses(gguf({}, { key("k", 9, ("<I4I8"):pack(9, 1):rep(20)) }), "nested")
    refuses(gguf { { "w", { 1 << 40 }, F32, "" } }, 'member "w"', "truncated")
    refuses(gguf { { "w", { 1 << 40, 1 << 40 }, F32, "" } }, "too large")
    refuses(gguf { { "w", { -2 }, F32, "" } }, "negative")
    local whole = gguf({ PLAIN }, { key("name", 8, ("<s8"):pack "model") })
    for length = 1, #whole - 1 do
      refuses(whole:sub(1, length), "truncated")
    end
  end)

  it("refuses a header that contradicts itself", function()
    refuses(gguf { PLAIN, PLAIN }, 'duplicate member "w"')
    refuses(gguf({}, { key("k", 0, "1"), key("k", 0, "2") }), 'duplicate key "k"')
    refuses(gguf({}, { key("k", 13, "") }), "unknown type 13")
    refuses(gguf({ PLAIN }, { key("general.alignment", 4, "\0\0\0\0") }), "power of two")
    refuses(gguf { PLAIN, { "v", { 1 }, F32, "1234", offset = 0 } }, "overlaps")
    refuses(gguf { PLAIN, { "v", { 1 }, F32, "1234", offset = 28 } }, "not a multiple of the alignment")
    refuses(gguf { { "v", { 1 }, F32, "1234", offset = -32 } }, "truncated")
    refuses(gguf { { "q", { 16, 2 }, Q4_0, BLOCK } }, "q4_0 [2, 16] is no whole number of blocks")
  end)
end)
