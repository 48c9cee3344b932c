local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local floats = require "opsh.search.floats"
local goldens = require "opsh.store.goldens"
local shell = require "shell"
local holds, refuses = checks.holds, checks.refuses

local E4M3, E5M2 = "float8_e4m3fn", "float8_e5m2"

local function every_code(dtype)
  return arange(256, "uint8"):view(dtype)
end

describe("an 8-bit float", function()
  it("gets the codes that PyTorch gives", function()
    local values = tensor({ 448, 464, 464.01, 480, 1e9, 1 / 0, -1 / 0, 57344, 61439, 61440 }, "float32")
    checks.everywhere(function()
      holds("uint8", { 126, 126, 127, 127, 127, 127, 255, 127, 127, 127 }, core.rounded(values, E4M3):view "uint8")
      holds("uint8", { 95, 95, 95, 96, 124, 124, 252, 123, 123, 124 }, core.rounded(values, E5M2):view "uint8")
    end)
  end)

  it("refuses what it cannot hold", function()
    refuses("float8_e4m3fn cannot hold 465", tensor, { 465 }, E4M3)
    refuses("float8_e4m3fn cannot hold inf", eye(1).to, tensor { 1 / 0 }, E4M3)
    refuses("float8_e5m2 cannot hold 61440", full, { 1 }, 61440, E5M2)
    holds(E5M2, { math.huge }, tensor({ 1 / 0 }, E5M2))
  end)

  it("computes in float32, and promotes to what holds both", function()
    local t = tensor({ 1.125, 448 }, E4M3)
    holds(E4M3, { 1.25, 448 }, t * tensor({ 1.125, 1 }, E4M3))
    holds("bool", { false, true }, (t + t):isnan())
    holds(E5M2, 64, ones({ 64 }, E5M2):sum(0))
    holds(E5M2, 64, ones({ 64 }, E5M2):matmul(ones({ 64 }, E5M2)))
    assert.same({ 448, 1 }, { t:max(), t:argmax() })
    for other, both in pairs { [E5M2] = "float16", int8 = "float16", bfloat16 = "bfloat16", int16 = "float32" } do
      holds(both, { { 2 } }, eye(1, E4M3) + eye(1, other))
    end
  end)

  it("prints in full", function()
    assert.equal("tensor([448.,  13.], dtype=float8_e4m3fn, shape=[2])", tostring(tensor({ 448, 13 }, E4M3)))
  end)

  it("is drawn, in every style of a sweep", function()
    for _, dtype in ipairs { E4M3, E5M2 } do
      local generator = core.random(dtype)
      assert.is_true(generator:rand({ 500 }, dtype):max() < 1)
      assert.near(1, (generator:randn({ 5000 }, dtype):to "float64" ^ 2):mean(), 0.1)
      for _, style in ipairs(floats.STYLES) do
        assert.is_true(floats.confine(style(generator, { 4, 9 }, dtype), generator, nil, nil, dtype):isfinite():all())
      end
      assert.equal(dtype, tensor(floats.specials(dtype), dtype):dtype())
    end
  end)

  it("keeps its bits in a file and in a database", function()
    local folder <close> = shell.folder()
    local codes = { A = every_code(E4M3), B = every_code(E5M2) }
    tensor.save(folder.path .. "/codes.safetensors", codes)
    goldens.update(folder.path .. "/golden.db", { goldens = { { id = "op/golden/a", inputs = "X", outputs = codes } } })
    local opened <close> = goldens.open(folder.path .. "/golden.db")
    for _, loaded in ipairs { tensor.load(folder.path .. "/codes.safetensors"), opened:get("op/golden/a").outputs } do
      for name, original in pairs(codes) do
        assert.same({ original:dtype(), original:bytes() }, { loaded[name]:dtype(), loaded[name]:bytes() })
      end
    end
    refuses("NumPy has no dtype float8_e5m2", tensor.save, folder.path .. "/codes.npy", codes.B)
  end)
end)
