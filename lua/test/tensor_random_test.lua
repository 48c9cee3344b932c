local checks = require "tensor_checks"
local core = require "opsh.core.tensor"

describe("random tensors", function()
  it("never change, since golden inputs rest on them", function()
    local generator = core.random "opsh"
    assert.same({ 0x1.58cb57f641b34p-2, -0x1.4e9579e2b43cep-8, 115, 240 }, {
      generator:rand({}):get(),
      generator:randn({}):get(),
      generator:randint(0, 1000, {}):get(),
      generator:int(1, 1000),
    })
  end)

  it("are the same at every level and on any threads", function()
    local first
    checks.everywhere(function()
      seed(7)
      local drawn = rand({ 30001 }):bytes() .. randn({ 30001 }):bytes() .. randint(-5, 1 << 31, { 30001 }):bytes()
      first = first or drawn
      assert.is_true(first == drawn)
    end)
    seed(8)
    assert.is_true(first:sub(1, 8) ~= rand({}):bytes())
  end)

  it("have the right moments", function()
    local generator = core.random(1)
    local normal, uniform = generator:randn { 200000, 2 }, generator:rand { 400000 }
    for power, moment in ipairs { 0, 1, 0, 3 } do
      assert.near(moment, (normal ^ power):mean(), 0.005 * power ^ 2)
      assert.near(1 / (power + 1), (uniform ^ power):mean(), 0.002)
    end
    assert.near(0, (normal:take(1, 0) * normal:take(1, 1)):mean(), 0.01)
  end)

  it("stay below 1 in every dtype", function()
    for _, dtype in ipairs { "float16", "bfloat16" } do
      local drawn = core.random(2):rand({ 50000 }, dtype)
      assert.same({ 0, 1 - core.dtype_info(dtype).unit }, { drawn:min(), drawn:max() })
    end
    checks.refuses("rand: the dtype must be a floating one", rand, { 1 }, "int8")
  end)

  it("cover a range of integers and no more", function()
    local generator = core.random(3)
    local bytes = generator:randint(-128, 128, { 9999 }, "int8")
    assert.same({ -128, 127 }, { bytes:min(), bytes:max() })
    assert.near(0, generator:randint(math.mininteger, 2 ^ 63, { 9999 }):sign():mean(), 0.05)
    assert.near(2 ^ 63, generator:randint(0, 2 ^ 64, { 9999 }, "uint64"):mean(), 2 ^ 58)
    assert.near(0.5, generator:bits({ 9999 }, "bool"):mean(), 0.03)
    checks.refuses("uint8 cannot hold every integer from 0 up to 257", randint, 0, 257, { 1 }, "uint8")
    checks.refuses("low must be below high", randint, 3, 3, { 1 })
  end)

  it("include permutations", function()
    local order = core.random(4):permutation(50):totable()
    assert.are_not.same(arange(50):totable(), order)
    table.sort(order)
    assert.same(arange(50):totable(), order)
  end)
end)
