local checks = require "tensor_checks"
local noise = require "opsh.core.noise"

local UNIT = 2 ^ -10

---@return any result, integer roundings, integer escapes
local function noisy(settings, action, ...)
  noise.start(settings)
  local ok, result = pcall(action, ...)
  local roundings, escapes = noise.stop()
  assert(ok, result)
  return result, roundings, escapes
end

local function assert_moved(exact, moved, reach)
  local movement = (moved - exact) / reach
  assert.near(0.5, movement:abs():min(), 0.02)
  assert.near(1, movement:abs():max(), 0.02)
  assert.near(0, movement:mean(), 0.1)
end

describe("Monte Carlo arithmetic", function()
  local x = arange(1000) / 1000 + 1

  it("moves a rounded result by half a unit to a unit", function()
    checks.everywhere(function()
      assert_moved(x:exp(), noisy({ seed = 1, unit = UNIT }, x.exp, x), x:exp() * UNIT)
    end)
  end)

  it("moves a sum with the magnitudes of its terms", function()
    local settings = { seed = 2, unit = 2 ^ -60, sum_unit = UNIT }
    local terms = tensor({ 1, -1, 2, -2 }):broadcast_to { 1000, 4 }
    assert_moved(0, noisy(settings, x.sum, terms, 1), 2 * 6 * UNIT)
    assert_moved(0, noisy(settings, x.mean, terms, 1), 2 * 6 * UNIT / 4)
    assert_moved(0, noisy(settings, x.matmul, terms, ones { 4 }), 2 * 6 * UNIT)
    assert_moved(0, noisy(settings, x.cumsum, terms, 1):take(1, 1), math.sqrt(2) * 2 * UNIT)
    assert.near(0.75, math.abs(noisy(settings, x.sum, ones { 4096 }) - 4096) / (128 * 4096 * UNIT), 0.25)
  end)

  it("underflows and overflows", function()
    local settings = { unit = 2 ^ -60, tiny = 0.25, largest = 100 }
    assert_moved(x / 16, noisy(settings, x.sqrt, (x / 16) ^ 2), 0.25)
    checks.holds("float64", { 0, 2, math.huge, math.huge }, noisy(settings, x.sqrt, tensor { 0, 4, 1e6, math.huge }))
  end)

  it("depends on the seed and the place alone", function()
    local function movement(seed, input)
      return noisy({ seed = seed, unit = UNIT }, x.sqrt, input) / input:sqrt()
    end
    assert.near(0, (movement(1, x) - movement(1, x + 0.01)):abs():max(), 1e-15)
    assert.is_true((movement(1, x) - movement(2, x)):abs():mean() > UNIT / 2)
  end)

  it("leaves exact operations and other dtypes alone", function()
    local function exact()
      return where(x:gt(1.5), -x, x:clamp(1.1, 1.2)):abs():maximum(x:floor()):max() + (arange(9, "int8") * 2):sum()
    end
    assert.same({ exact(), 0, 0 }, { noisy({ unit = UNIT }, exact) })
  end)

  it("only counts with a unit of 0, and stops", function()
    local function work()
      local y = (x * x):log()
      return y:sum() + y:get(0) + #y:totable() + #y:bytes() + y:to("float32"):numel() + y:argmax(0):get()
    end
    assert.same({ work(), 3, 4 }, { noisy({ unit = 0, largest = 1 }, work) })
    work()
    assert.same({ 0, 0 }, { noise.stop() })
  end)
end)
