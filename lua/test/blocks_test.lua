local blocks = require "opsh.blocks"
local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local shell = require "shell"
local holds, refuses = checks.holds, checks.refuses

-- Made by libggml 0.9.11: random bytes with what dequantize_row_NAME gives for them, and random values with what it
-- gives after quantize_row_NAME_ref.
local GGML = tensor.load(shell.root .. "/lua/test/fixtures/ggml_blocks.safetensors")
local STYLES = 20

local function declared(name, definition)
  local made = format(name)(definition)
  assert.equal(made, blocks.find(name))
  blocks.formats[name] = blocks.STOCK[name]
  return made
end

local function distinct(bytes)
  return zeros(256):index_add(0, bytes, ones(bytes:shape())):gt(0):sum()
end

describe("a stock format", function()
  it("decodes as ggml does", function()
    for name, stock in pairs(blocks.STOCK) do
      local decoded = stock.decode(GGML[name .. " bytes"])
      assert.equal("float64", decoded:dtype())
      assert(allclose(core.rounded(decoded, "float32"), GGML[name .. " decoded"], { rtol = 0 }))
    end
  end)

  it("rounds as ggml does", function()
    for _, name in ipairs { "q4_0", "q4_1", "q5_0", "q8_0", "q8_K", "mxfp4" } do
      local rounded = formats[name].round(GGML[name .. " values"])
      -- ggml reaches q8_K's float32 scale by two roundings.
      assert(allclose(rounded:to "float32", GGML[name .. " rounded"], { rtol = name == "q8_K" and 2 ^ -22 or 0 }))
    end
  end)

  it("takes any leading axes, and empty ones", function()
    local bytes = formats.q4_0.draw(core.random(1), { 2, 3, 64 })
    assert.same({ 2, 3, 36 }, bytes:shape())
    assert.same({ 2, 3, 64 }, formats.q4_0.decode(bytes):shape())
    assert.equal(formats.q4_0.decode(bytes:reshape(-1)):bytes(), formats.q4_0.decode(bytes):bytes())
    assert.same({ 0, 256 }, formats.q6_K.decode(formats.q6_K.draw(core.random(1), { 0, 256 })):shape())
    refuses(
      "format q4_0: the last axis must be a multiple of 18, got shape [17]",
      formats.q4_0.decode,
      zeros(17, "uint8")
    )
    refuses("the last axis must be a multiple of 32, got shape []", formats.q8_0.round, tensor(1))
    refuses("decode takes a uint8 tensor, got int8 [18]", formats.q4_0.decode, zeros(18, "int8"))
    refuses("unknown format 'q4_k'; did you mean 'q4_K'?", blocks.find, "q4_k")
  end)

  it("keeps q8_K's sums true to its codes", function()
    local bytes = formats.q8_K.draw(core.random(2), { 512 }):reshape { 2, -1 }
    local sums = bytes:slice(1, 4, 260):view("int8"):reshape({ 2, 16, 16 }):sum(2)
    holds("int16", sums:totable(), bytes:slice(1, 260):view "int16")
  end)
end)

describe("drawn blocks", function()
  local copy = declared("copy", { block = 32, bytes = 34, decode = formats.q8_0.decode })

  it("are finite in every style, and alike in size in the plain one", function()
    for _, drawn in pairs(require("opsh.fields").merge(blocks.STOCK, { copy = copy })) do
      for style = 1, STYLES do
        local sizes = drawn.decode(drawn.draw(core.random(style), { 40, drawn.block }, style)):abs():max(1)
        assert.is_true(sizes:le(1e12):all(), drawn.name)
        assert.is_true(style > 1 or (sizes:gt(0.1) & sizes:lt(16)):all(), drawn.name)
      end
    end
  end)

  it("hold every code, and scales of every kind", function()
    for _, drawn in ipairs { formats.q8_0, copy } do
      local scales, has_only_subnormals = {}, false
      for style = 1, STYLES do
        local bytes = drawn.draw(core.random(style), { 200, 32 }, style)
        scales[style] = bytes:slice(1, 0, 2):view "float16"
        assert.is_true(style > 1 or distinct(bytes:slice(1, 2)) == 256)
        local is_subnormal = scales[style]:abs():lt(2 ^ -14) & scales[style]:ne(0)
        has_only_subnormals = has_only_subnormals or is_subnormal:any() and scales[style]:abs():lt(2 ^ -10):all()
      end
      local all = concat(scales)
      assert.same(
        { true, true, true, true },
        { has_only_subnormals, all:eq(0):any(), all:lt(-3e4):any(), all:gt(3e4):any() }
      )
    end
  end)

  it("depend on the seed alone", function()
    for _, drawn in ipairs { formats.q4_K, copy } do
      local first = drawn.draw(core.random "seed", { 3, 256 }, 4):bytes()
      checks.everywhere(function()
        assert.equal(first, drawn.draw(core.random "seed", { 3, 256 }, 4):bytes())
      end)
      assert.not_equal(first, drawn.draw(core.random "other", { 3, 256 }, 4):bytes())
    end
  end)
end)

describe("a user's format", function()
  local function viewed(dtype, block)
    local function decode(bytes)
      return bytes:view(dtype)
    end
    return declared("viewed", { block = block, bytes = block * core.dtype_info(dtype).size, decode = decode })
  end

  it("is drawn in full if it has no scale", function()
    assert.equal(256, distinct(viewed("int8", 32).draw(core.random(1), { 200, 32 }, 1)))
  end)

  it("is drawn even if few random blocks are usable", function()
    local floats = viewed("float32", 64)
    local values = floats.decode(floats.draw(core.random(1), { 10, 64 }, 3))
    assert.is_true(values:abs():le(1e12):all() and values:ne(0):any())
    local function nans(bytes)
      return bytes * (0 / 0)
    end
    local hopeless = declared("hopeless", { block = 1, bytes = 1, decode = nans })
    refuses("format hopeless: no random bytes decode to finite values", hopeless.draw, core.random(1), { 4 }, 1)
  end)

  it("may replace a stock one, and may round", function()
    local methods = getmetatable(eye(1)).__index
    local mine = declared("q4_0", { block = 2, bytes = 2, decode = methods.copy, round = methods.floor })
    holds("float64", { 1, 2 }, mine.decode(tensor({ 1, 2 }, "uint8")))
    holds("float64", { 1, -2 }, mine.round(tensor({ 1.5, -1.5 }, "float32")))
  end)

  it("is checked", function()
    refuses("format mine needs `decode`", format "mine", { block = 1, bytes = 1 })
    refuses("did you mean 'bytes'?", format "mine", { block = 1, bytes = 1, byte = 1, decode = print })
    refuses("`block` must be a whole number from 1, got 0.5", format "mine", { block = 0.5, bytes = 1, decode = print })
    refuses("cannot be named after the dtype int8", format, "int8")
    refuses("a format needs a name", format, {})
    local wrong = declared("wrong", { block = 4, bytes = 2, decode = eye(1).copy })
    refuses("`decode` must give values of shape [3, 4], got uint8 [3, 2]", wrong.decode, zeros(6, "uint8"))
  end)
end)
