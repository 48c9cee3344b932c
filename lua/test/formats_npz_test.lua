local bytes = require "file_bytes"
local checks = require "file_checks"

local load, refuses = checks.for_extension "npz"

local SMALL = bytes.npy("<i8", "(2,)", bytes.elements("<i8", { (1 << 62) + 1, -2 }))
local ZEROS = bytes.npy("|u1", "(5000,)", ("\0"):rep(5000))

describe(".npz", function()
  it("reads every member, stored or compressed", function()
    local members = load(bytes.zip {
      { "pad.npy", ZEROS, method = 8 },
      { "folder/", "" },
      { "folder/größe.npy", SMALL, flags = 1 << 11 },
      { "bare", SMALL, method = 8 },
    })
    assert.equal(("\0"):rep(5000), members.pad:bytes())
    checks.holds_values(members["folder/größe"], "int64", { 2 }, { (1 << 62) + 1, -2 })
    checks.holds_values(members.bare, "int64", { 2 }, { (1 << 62) + 1, -2 })
    assert.is_nil(members["folder/"])
    assert.same({}, load(bytes.zip {}))
  end)

  it("refuses two members of one name", function()
    refuses(bytes.zip { { "a.npy", SMALL }, { "a.npy", ZEROS } }, 'duplicate member "a"')
    refuses(bytes.zip { { "a.npy", SMALL }, { "a", ZEROS } }, 'duplicate member "a"')
  end)

  it("names a member that it cannot read", function()
    refuses(bytes.zip { { "b.npy", bytes.npy("|O", "()", "") } }, 'member "b"', "pickled")
    refuses(bytes.zip { { "notes.txt", "some words" } }, 'member "notes.txt"', "not a .npy file")
    refuses(bytes.zip { { "a.npy", SMALL, method = 12 } }, "compression method 12")
    refuses(bytes.zip { { "\xc1\xb6.npy", SMALL, flags = 1 << 11 } }, "not UTF-8")
    refuses(bytes.zip { { "a.npy", SMALL, flags = 1 } }, 'member "a"', "password")
  end)

  it("notices a changed byte", function()
    refuses(bytes.zip({ { "a.npy", SMALL } }):gsub("\xfe\xff", "\xfd\xff", 1), "CRC")
  end)

  it("refuses sizes that the file cannot back", function()
    local huge = bytes.npy("|u1", "(4000000000,)", "")
    refuses(bytes.zip { { "a.npy", huge, method = 8, size = #huge + 4000000000 } }, "cannot back")
    refuses(bytes.zip { { "a.npy", SMALL, size = #SMALL + 1 } }, "cannot back")
    refuses(bytes.zip { { "a.npy", ZEROS }, { "b.npy", "", size = #ZEROS, packed_size = #ZEROS } }, "overlap")
    refuses(bytes.zip { { "a.npy", ZEROS:sub(1, -2), method = 8, size = #ZEROS } }, 'member "a"')
    refuses(bytes.zip { { "a.npy", ZEROS .. "more", method = 8, size = #ZEROS } }, "more than its stated size")
  end)

  it("refuses a bomb before unpacking it", function()
    local members = {}
    for i = 1, 9 do
      members[i] = { i .. ".npy", "", method = 8, size = 4000000000, packed_size = 4000000 }
    end
    refuses(bytes.zip(members, ("\0"):rep(36000000)), "would unpack to 36000000000 bytes", "limit")
  end)

  it("refuses a directory whose entry overruns it", function()
    local whole = bytes.zip { { "a.npy", SMALL } }
    local name_length = whole:find "PK\1\2" + 28
    refuses(whole:sub(1, name_length - 1) .. "\xff" .. whole:sub(name_length + 1), "zip archive", "truncated")
  end)

  it("refuses a truncated archive", function()
    local whole = bytes.zip { { "a.npy", SMALL } }
    for length = 1, #whole - 1, 7 do
      refuses(whole:sub(1, length), "truncated")
    end
  end)
end)
