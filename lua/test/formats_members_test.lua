-- Members by name, in every format that has them, and files that name other files.
local bytes = require "file_bytes"
local checks = require "file_checks"
local refuses = require("tensor_checks").refuses
local shell = require "shell"

local field, proto = bytes.field, bytes.tensor_proto
local DATA, VALUES = bytes.elements("<f", { 4, 7, 2, 6 }), { { 4, 7 }, { 2, 6 } }

local function entry(name, code, shape, from, to)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(name, code, shape, from, to)
end

local function shard(name)
  return bytes.safetensors("{" .. entry(name, "F32", "2,2", 0, 16) .. "}", DATA)
end

local function external(location, ...)
  return proto("w", { 2, 2 }, 1, "", { "location", location, ... })
end

-- Each holds w, and `odd`, which opsh cannot read.
local MIXED = {
  ["m.npz"] = bytes.zip {
    { "odd.npy", bytes.npy("<c8", "(1,)", "12345678") },
    { "w.npy", bytes.npy("<f4", "(2, 2)", DATA) },
  },
  ["m.safetensors"] = bytes.safetensors(
    "{" .. entry("odd", "F8_E8M0", "1", 0, 1) .. "," .. entry("w", "F32", "2,2", 1, 17) .. "}",
    "?" .. DATA
  ),
  ["m.safetensors.index.json"] = '{"weight_map": {"odd": "m.safetensors", "w": "m.safetensors"}}',
  ["m.gguf"] = bytes.gguf { { "odd", { 1 }, 99, "?" }, { "w", { 2, 2 }, 0, DATA } },
  ["m.onnx"] = bytes.onnx_model(proto("odd", { 1 }, 8, field(6, "text")), proto("w", { 2, 2 }, 1, field(4, DATA))),
}

describe("a member", function()
  it("is listed and loaded beside one that cannot be read", function()
    local folder <close> = shell.folder(MIXED)
    for name in pairs(MIXED) do
      local path = folder.path .. "/" .. name
      local listed, whole = tensor.list(path), tensor.load(path)
      assert.same({ dtype = "float32", shape = { 2, 2 } }, listed.w)
      assert.same({ 1 }, listed.odd.shape)
      checks.holds_values(tensor.load(path, "w"), "float32", { 2, 2 }, VALUES)
      checks.holds_values(whole.w, "float32", { 2, 2 }, VALUES)
      assert.same({ 2, 8 }, tensor.load(path, "w", { raw = true }):shape())
      checks.fails(tensor.load, path, "odd", 'member "odd": ' .. listed.odd.unreadable, "unsupported dtype")
      checks.fails(tensor.load, path, "v", 'no member "v"')
      refuses(path .. ': member "odd": unsupported dtype', pairs, whole)
      refuses(path .. ': member "odd": unsupported dtype', function()
        return whole.odd
      end)
    end
    assert.equal("?", tensor.load(folder.path .. "/m.safetensors.index.json", "odd", { raw = true }):bytes())
  end)

  it("is read alone from a file that memory cannot hold", function()
    local huge = 1 << 40
    local heads = {
      ["m.safetensors"] = bytes.safetensors(
        "{" .. entry("w", "F32", "2,2", 0, 16) .. "," .. entry("huge", "U8", huge, 16, 16 + huge) .. "}",
        DATA
      ),
      ["m.gguf"] = bytes.gguf { { "w", { 2, 2 }, 0, DATA }, { "huge", { huge }, 24, "" } },
      ["w.bin"] = DATA,
    }
    local folder <close> = shell.folder(heads)
    folder:write("m.onnx", bytes.onnx_model(external "w.bin", proto("huge", { huge }, 2, "", { "location", "w.bin" })))
    assert.equal(0, folder:sh(("truncate -s +%d m.safetensors m.gguf w.bin"):format(huge)))
    for _, name in ipairs { "m.safetensors", "m.gguf", "m.onnx" } do
      local path = folder.path .. "/" .. name
      assert.same({ VALUES, { huge } }, { tensor.load(path, "w"):totable(), tensor.list(path).huge.shape })
      checks.fails(tensor.load, path, nil, "above the limit", "this machine's memory")
    end
  end)

  it("is asked for plainly", function()
    refuses("x.npy: this format holds one tensor, with no name", tensor.load, "x.npy", "w")
    refuses("x.pb: this format holds one tensor, with no name", tensor.list, "x.pb")
    refuses("a member's name must be a string, got table", tensor.load, "x.npz", { raw = true })
    refuses('unknown option "rwa"', tensor.load, "x.npz", "w", { rwa = true })
    refuses("`raw` must be a boolean", tensor.load, "x.npz", "w", { raw = 1 })
    refuses("unexpected extra argument", tensor.list, "x.npz", "w")
  end)
end)

describe("an index of shards", function()
  it("opens only the shards that it needs", function()
    local index = '{"metadata": {"total_size": 32}, "weight_map": {"a": "1.safetensors", "b": "sub/2.safetensors"}}'
    local folder <close> = shell.folder { ["m.safetensors.index.json"] = index, ["1.safetensors"] = shard "a" }
    local path = folder.path .. "/m.safetensors.index.json"
    assert.same(VALUES, tensor.load(path, "a"):totable())
    shell.holds(tensor.list(path).b.unreadable, "No such file")
    checks.fails(tensor.load, path, nil, 'member "b": shard "sub/2.safetensors": No such file')
    assert.equal(0, folder:sh "mkdir sub && cp 1.safetensors sub/2.safetensors")
    checks.fails(tensor.load, path, "b", "which does not hold it")
    folder:write("sub/2.safetensors", shard "b")
    assert.same(VALUES, tensor.load(path).b:totable())
  end)

  it("is refused if it is none", function()
    local _, refuses_index = checks.for_extension "safetensors.index.json"
    refuses_index("{}", "no weight_map")
    refuses_index('{"weight_map": {"a": 1}}', "expected a string")
    refuses_index('{"weight_map": {"a": "x", "a": "y"}}', 'duplicate key "a"')
  end)
end)

describe("ONNX", function()
  it("reads external data", function()
    local folder <close> = shell.folder { ["w.bin"] = "skip" .. DATA .. "rest" }
    local function load(...)
      folder:write("w.pb", external("w.bin", ...))
      return tensor.load(folder.path .. "/w.pb"):totable()
    end
    assert.same(VALUES, load("offset", "4", "length", "16", "checksum", "0"))
    assert.same(VALUES, load("offset", "4"))
    refuses("needs 16 bytes, but its external data holds 12", load, "length", "12")
    refuses('external data "w.bin": truncated', load, "offset", "12")
    refuses("truncated", load, "offset", "99")
    refuses("the offset of its external data must be a count", load, "offset", "-4")
    refuses("the offset of its external data must be a count", load, "offset", ("9"):rep(20))
    refuses('duplicate key "location"', load, "location", "other")
  end)

  it("refuses what is no model, and sparse initializers", function()
    local load, refuses_model = checks.for_extension "onnx"
    local w = proto("w", { 2, 2 }, 1, field(9, DATA))
    assert.same({}, load(bytes.onnx_model()))
    refuses_model(field(1, 8), "no graph")
    refuses_model(bytes.onnx_model(w, w), 'duplicate member "w"')
    refuses_model(bytes.onnx_model(w):sub(1, -12), "truncated")
    refuses_model(field(7, field(15, field(1, w))), 'member "w"', "sparse")
    refuses_model(bytes.onnx_model(w .. field(14, 1)), "an external file alone, but it has raw_data")
  end)
end)

describe("a path inside a file", function()
  it("cannot leave that file's folder", function()
    local folder <close> = shell.folder { secret = shard "w" }
    local links = "mkdir -p m/sub m2 && cp secret m2 && ln -s ../secret m/link && ln -s .. m/up && ln -s ../m2 m/near"
    assert.equal(0, folder:sh(links .. " && mkfifo m/pipe"))
    for location, why in pairs {
      ["../secret"] = "cannot be absolute or hold ..",
      ["sub/../../secret"] = "cannot be absolute or hold ..",
      [folder.path .. "/secret"] = "cannot be absolute or hold ..",
      link = "leads outside",
      ["up/secret"] = "leads outside",
      ["near/secret"] = "leads outside",
      pipe = "not a regular file",
      [""] = "not a file's name",
      ["link\0"] = "not a file's name",
    } do
      folder:write("m/w.pb", external(location))
      folder:write("m/w.onnx", bytes.onnx_model(external(location)))
      folder:write("m/w.index.json", ('{"weight_map":{"w":%s}}'):format(require("opsh.formats.json").quote(location)))
      for _, name in ipairs { "w.pb", "w.onnx", "w.index.json" } do
        checks.fails(tensor.load, folder.path .. "/m/" .. name, nil, why)
      end
    end
  end)

  it("may follow that file's own link into a cache", function()
    local folder <close> = shell.folder { index = '{"weight_map": {"w": "1.safetensors"}}', data = shard "w" }
    local cache = "mkdir blobs snapshot && mv index data blobs && cd snapshot && "
    assert.equal(0, folder:sh(cache .. "ln -s ../blobs/index m.index.json && ln -s ../blobs/data 1.safetensors"))
    assert.same(VALUES, tensor.load(folder.path .. "/snapshot/m.index.json", "w"):totable())
  end)
end)
