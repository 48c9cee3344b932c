-- Sums, maxima and products that read a chain of steps block by block, against their formulas on whole tensors.
local precisions = require "opsh.oracle.precision"
local radius = require "opsh.core.radius"
local system = require "opsh.core.system"

local PRECISION = precisions.new("float32", {})
local SIZES = { 1, 2, 3, 7, 8, 9, 63, 65, 255, 257, 600 }

local function assert_between(low, got, high)
  assert.is_true((got:ge(low) & got:le(high)):all())
end

local function assert_close(expected, got, scale)
  local slack = (scale or expected:abs()) * 1e-12
  assert_between(expected - slack, got or zeros(expected:shape()), expected + slack)
end

-- A lazy product of a tensor with zeros and a broadcast one, and the same node evaluated.
local function chain(shape, scale)
  local other = table.move(shape, 1, #shape, 1, {})
  other[math.random(#shape)] = 1
  local a = { value = where(rand(shape):lt(0.2), 0, randn(shape) * (scale or 1)):to "float32" }
  local node = { a, { value = randn(other), radius = rand(other) * 1e-6 }, rule = "multiply", shape = shape }
  local value, radii = radius.evaluate(node, PRECISION)
  assert_close(a.value:to "float64" * node[2].value, value)
  return node, value, radii or zeros(shape)
end

local function sum_radius(value, magnitude, radii, count)
  local reach = magnitude + radii
  local additions = count * PRECISION.sum_unit * ((magnitude + value:abs()) / 2 + radii)
  return radii + additions + reach * PRECISION.term + (count * PRECISION.underflow):minimum(reach)
end

local function draw_size()
  return SIZES[math.random(#SIZES)]
end

local function at_each_level(check)
  local best = system.isa()
  for _, isa in ipairs { "baseline", "avx2", "avx512" } do
    system.isa(isa)
    seed(1)
    math.randomseed(1)
    for _ = 1, 30 do
      check()
    end
  end
  system.isa(best)
end

describe("a streamed", function()
  for _, kind in ipairs { "sum", "cumsum" } do
    it(kind .. " has the radius of its terms", function()
      at_each_level(function()
        local node, value, radii = chain { math.random(3), draw_size(), draw_size() }
        local axis = math.random(0, 2)
        local function add_up(terms)
          return kind == "sum" and terms:sum(axis, true) or terms:cumsum(axis)
        end
        local sums, bounds, _, largest = radius.fold(node, PRECISION, kind, axis)
        local magnitude = add_up(value:abs())
        assert_close(add_up(value), sums, magnitude)
        assert_close(sum_radius(sums, magnitude, add_up(radii), add_up(value:ne(0):to "float64")), bounds)
        assert.near(magnitude:max(), largest, 1e-9)
      end)
    end)
  end

  it("maximum reaches as far as any element does", function()
    at_each_level(function()
      local node, value, radii = chain { math.random(3), draw_size(), draw_size() }
      local axis = math.random(0, 2)
      local top, reach = radius.fold(node, PRECISION, "max", axis)
      assert.is_true(top:eq(value:max(axis, true)):all())
      assert_close((value - top + radii):max(axis, true), reach, top:abs())
    end)
  end)

  it("maximum keeps NaN, passes over a mask, and is lost with an unjudged element", function()
    local inf = math.huge
    local value = tensor { { 1, 0 / 0, 2 }, { -inf, -inf, -inf }, { -inf, 3, -inf }, { 5, 1, 2 } }
    local radii = tensor { { 1, 0, 1 }, { 0, 0, 0 }, { 0, 0.5, 0 }, { 0, inf, 0 } }
    local top, reach = radius.fold({ value = value, radius = radii, shape = { 4, 3 } }, PRECISION, "max", 1)
    assert.is_true(top:isnan():get(0, 0))
    assert.same({ { -inf }, { 3 }, { 5 } }, top:slice(0, 1):totable())
    assert.same({ { 0 }, { 0 }, { 0.5 }, { inf } }, reach:totable())
  end)

  for _, scale in ipairs { 1, 1e-17 } do
    it(("product of factors of size %g is never bounded too tightly, nor 0.2%% too widely"):format(scale), function()
      at_each_level(function()
        local m, k, n, batch = draw_size(), draw_size(), draw_size() % 70, math.random(2)
        local left, a, ra = chain({ math.random(batch), m, k }, scale)
        local right, b, rb = chain({ math.random(batch), k, n }, scale)
        local value, bounds = radius.multiply(left, right, PRECISION)
        local magnitude = a:abs():matmul(b:abs())
        local count = a:ne(0):sum(-1, true):minimum(b:ne(0):sum(-2, true)):to "float64"
        local least = sum_radius(value, magnitude, ra:matmul(b:abs() + rb) + a:abs():matmul(rb), count)
        assert_close(a:matmul(b), value, magnitude)
        assert_between(least * (1 - 1e-12), bounds, least * 1.002 + scale * k * 100 * PRECISION.wide_underflow)
      end)
    end)
  end
end)

it("a running sum along an empty axis takes no time, however large the others are", function()
  local shape = { 0, 1 << 24, 1 << 24 }
  assert.same(shape, radius.fold({ value = zeros(shape), shape = shape }, {}, "cumsum", 0):shape())
end)
