local checks = require "file_checks"
local formats = require "opsh.formats"
local opsh = require "opsh"
local shell = require "shell"

local from_bytes = require("opsh.core.tensor").from_bytes

local SIZES = { bool = 1, uint8 = 1, int8 = 1, uint16 = 2, int16 = 2, float16 = 2, uint32 = 4, int32 = 4 }
SIZES.float32, SIZES.uint64, SIZES.int64, SIZES.float64 = 4, 8, 8, 8

local function described(t)
  return { t:dtype(), t:shape(), t:bytes() }
end

-- Arbitrary bits, so NaNs with payloads too.
local function samples()
  local tensors = { scalar = opsh.tensor(2.5), empty = opsh.zeros { 3, 0 }, large = opsh.arange(70001) }
  for dtype, size in pairs(SIZES) do
    local bits = (dtype == "bool" and "\1\0\1" or "\xff\xfe\x7f"):rep(size)
    tensors[dtype] = from_bytes(bits, dtype, { 3, 1 })
  end
  return tensors
end

describe("saving", function()
  local folder
  before_each(function()
    folder = shell.folder()
  end)
  after_each(function()
    folder:__close()
  end)

  local function round_trip(name, value)
    formats.save(folder.path .. "/" .. name, value)
    return formats.load(folder.path .. "/" .. name)
  end

  local function refuses(name, value, ...)
    checks.fails(formats.save, folder.path .. "/" .. name, value, ...)
    assert.same({ 0, "" }, { folder:sh "ls -A" })
  end

  it("keeps every bit in .npy", function()
    for _, t in pairs(samples()) do
      assert.same(described(t), described(round_trip("x.NPY", t)))
    end
  end)

  for _, extension in ipairs { "npz", "safetensors" } do
    it("keeps every bit and name in ." .. extension, function()
      local tensors = samples()
      tensors['größe/"\\.npy'], tensors[""] = opsh.eye(2), opsh.eye(1)
      local loaded = round_trip("x." .. extension, tensors)
      for name, t in pairs(tensors) do
        assert.same(described(t), described(loaded[name]))
        loaded[name] = nil
      end
      assert.same({}, loaded)
      assert.same({}, round_trip("none." .. extension, {}))
    end)
  end

  it("lays .npy out as NumPy does", function()
    round_trip("x.npy", opsh.tensor({ 7 }, "uint8"))
    local header = "\x93NUMPY\1\0v\0{'descr': '|u1', 'fortran_order': False, 'shape': (1,), }"
    assert.equal(header .. (" "):rep(127 - #header) .. "\n\7", folder:read "x.npy")
  end)

  it("aligns the tensors of .safetensors", function()
    round_trip("x.safetensors", { a = opsh.tensor({ 7 }, "uint8"), ["b\n"] = opsh.tensor(1, "bfloat16") })
    local header = '{"b\\u000a":{"dtype":"BF16","shape":[],"data_offsets":[0,2]},'
      .. '"a":{"dtype":"U8","shape":[1],"data_offsets":[2,3]}}'
    assert.equal(("<s8"):pack(header .. (" "):rep(-#header % 8)) .. "\x80\x3f\7", folder:read "x.safetensors")
  end)

  it("refuses to drop anything", function()
    local t, half = opsh.eye(2), opsh.zeros({ 1 }, "bfloat16")
    refuses("x.npy", t:with_lengths { { 1, 1 } }, "LoD")
    refuses("x.safetensors", { a = t:with_lengths { { 1, 1 } } }, 'member "a"', "LoD")
    refuses("x.npy", half, "bfloat16")
    refuses("x.npz", { a = t, b = half }, 'member "b"', "bfloat16")
    refuses("x.npy", opsh.array { t }, "tensor array")
    refuses("x.npy", { a = t }, "expected a tensor")
    refuses("x.npz", t, "table of tensors")
    refuses("x.npz", { t }, "name must be a string")
    refuses("x.npz", { a = 1 }, 'member "a"', "expected a tensor")
    refuses("x.npz", { ["a\0b"] = t }, "control characters")
    refuses("x.npz", { [("a"):rep(70000)] = t }, "65535")
    refuses("x.safetensors", { ["\xff"] = t }, "UTF-8")
    refuses("x.safetensors", { __metadata__ = t }, "reserves")
    assert.error_matches(function()
      opsh.tensor.save(folder.path .. "/x.npy", t, t)
    end, "unexpected extra argument")
  end)

  it("names a path that it cannot use", function()
    refuses("x.pb", opsh.eye(2), "only read")
    refuses("x.txt", opsh.eye(2), "unknown format")
    refuses("missing/x.npy", opsh.eye(2), "No such file")
    folder:sh "mkdir folder.npy && mkfifo pipe.npy"
    checks.fails(formats.load, folder.path .. "/missing.npy", nil, "No such file")
    checks.fails(formats.load, folder.path .. "/folder.npy", nil, "directory")
    checks.fails(formats.load, folder.path .. "/pipe.npy", nil, "pipe")
    checks.fails(formats.load, folder.path .. "/model.pt", nil, "pickled")
    assert.error_matches(formats.load, "a path must be a string")
  end)
end)
