-- Each copy is held to its definition, element by element, and each sum to being the adjoint of its copy.
local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local holds, refuses = checks.holds, checks.refuses

local DTYPES = { "int8", "float16", "float32", "int64", "float64" }
local methods = getmetatable(eye(1)).__index

---Calls `check(generator, t, axis)` on random tensors, of which some are large enough for threads.
local function for_random_tensors(seed, check)
  local generator = core.random(seed)
  checks.everywhere(function()
    for round = 1, 60 do
      local shape = {}
      for axis = 1, generator:int(1, 4) do
        shape[axis] = generator:int(1, 6)
      end
      if round % 20 == 0 then
        shape = { generator:int(30, 70), generator:int(30, 70), generator:int(30, 70) }
      end
      check(
        generator,
        generator:randint(-9, 10, shape, DTYPES[generator:int(1, #DTYPES)]),
        generator:int(0, #shape - 1)
      )
    end
  end)
end

local function at(t, indices)
  return t:get(table.unpack(indices))
end

---Asserts that sampled elements of `result` are what `expect(indices)` gives.
local function defined_by(generator, result, expect)
  local expected, actual = {}, {}
  checks.sample(generator, result:shape(), function(indices)
    table.insert(actual, at(result, indices))
    table.insert(expected, expect(indices))
  end)
  assert.same(expected, actual)
end

---Asserts that <copy, u> = <t, adjoint(u)> for a random u, exactly.
local function is_adjoint(generator, t, copy, adjoint)
  local u = generator:randint(-9, 10, copy:shape(), generator:int(0, 1) == 0 and "int64" or "float64")
  assert.equal((copy:to "float64" * u):sum(), (t:to "float64" * adjoint(u)):sum())
end

describe("pad and flip", function()
  it("follow their definitions", function()
    for_random_tensors("pad", function(generator, t, axis)
      local shape, before, after = t:shape(), {}, {}
      for i, size in ipairs(shape) do
        before[i] = generator:int(-size, 2)
        after[i] = generator:int(math.max(1 - size - before[i], -3), 2)
      end
      defined_by(generator, t:pad(before, after, 50), function(indices)
        for i, size in ipairs(shape) do
          indices[i] = indices[i] - before[i]
          if indices[i] < 0 or indices[i] >= size then
            return 50
          end
        end
        return at(t, indices)
      end)
      local backwards = t:size(axis) - 1 - arange(t:size(axis), "int64")
      assert.equal(t:take(axis, backwards):bytes(), t:flip(axis):bytes())
    end)
    holds("float64", { { 4, 3 }, { 2, 1 } }, tensor({ { 1, 2 }, { 3, 4 } }):flip { 0, -1 })
    holds("bool", { false, false }, zeros({ 0 }, "bool"):pad({ 1 }, { 1 }))
    holds("float64", 3, tensor(3):pad({}, {}))
  end)

  it("refuse bad counts", function()
    refuses("pad: `after` needs a count for each axis of shape [2, 2], got 1", methods.pad, eye(2), { 0, 0 }, { 1 })
    refuses("cut more than axis 0 of shape [2] has", methods.pad, arange(2), { -2 }, { -1 })
    refuses("past the limit", methods.pad, arange(2), { math.maxinteger }, { 1 })
    refuses("uint8 cannot hold -1", methods.pad, arange(2, "uint8"), { 1 }, { 1 }, -1)
  end)
end)

describe("unfold and fold", function()
  it("copy windows out and add them back", function()
    for_random_tensors("windows", function(generator, t, axis)
      local length, step, dilation = t:size(axis), generator:int(1, 3), generator:int(1, 3)
      local size = generator:int(1, math.min((length - 1) // dilation + 1, 6))
      local windows = t:unfold(axis, size, step, dilation)
      assert.equal((length - (size - 1) * dilation - 1) // step + 1, windows:size(axis))
      defined_by(generator, windows, function(indices)
        indices[axis + 1] = indices[axis + 1] * step + table.remove(indices) * dilation
        return at(t, indices)
      end)
      is_adjoint(generator, t, windows, function(u)
        return u:fold(axis - t:rank(), length, step, dilation)
      end)
    end)
    holds("int8", { 1, 2, 2, 1 }, ones({ 3, 2 }, "int8"):fold(0, 4))
    holds("int64", { 1, 2, 1 }, ones({ 2, 2 }, "bool"):fold(0, 3))
    holds("float64", { { 0 } }, arange(3):unfold(0, 1, math.maxinteger, math.maxinteger))
    assert.same({ 0, 3 }, zeros({ 0, 3 }):unfold(1, 2):fold(1, 3):shape())
  end)

  it("refuse windows that do not fit", function()
    refuses("size 3 and dilation 2 does not fit in axis 0, of length 4", methods.unfold, arange(4), 0, 3, 1, 2)
    refuses("`step` must be at least 1, got 0", methods.unfold, arange(4), 0, 1, 0)
    refuses("would have rank 10", methods.unfold, zeros { 1, 1, 1, 1, 1, 1, 1, 1, 1 }, 0, 1)
    refuses("a length of 5 has 4 such windows, but axis 0 of shape [2, 2] has 2", methods.fold, eye(2), 0, 5)
    refuses("int8 cannot hold 200", methods.fold, full({ 2, 2 }, 100, "int8"), 0, 3)
  end)
end)

describe("gather, scatter_add and index_add", function()
  it("read and add where the indices say", function()
    for_random_tensors("gather", function(generator, t, axis)
      local shape, margin = t:shape(), {}
      for i, size in ipairs(shape) do
        shape[i], margin[i] = generator:int(1, i == axis + 1 and size + 2 or size), generator:int(0, 1)
      end
      local index = generator:randint(0, t:size(axis), shape, "int32")
      defined_by(generator, t:gather(axis, index), function(indices)
        indices[axis + 1] = at(index, indices)
        return at(t, indices)
      end)
      is_adjoint(generator, t, t:gather(axis, index), function(u)
        return t:scatter_add(axis, index, u:pad(zeros(#shape):totable(), margin, 77)) - t
      end)
      local rows = generator:randint(0, t:size(axis), { generator:int(0, 3), 2 })
      is_adjoint(generator, t, t:take(axis, rows), function(u)
        return t:index_add(axis, rows, u) - t
      end)
    end)
  end)

  it("round a sum once, and leave their tensor alone", function()
    local t = full({ 1 }, 2048, "float16")
    holds("float16", { 2052 }, t:index_add(0, { 0, 0, 0, 0 }, ones({ 4 }, "float16")))
    holds("float16", { 2048 }, t)
  end)

  it("refuse bad indices and shapes", function()
    refuses("gather: index 2 is out of range for axis 1", methods.gather, eye(2), 1, { { 2 } })
    refuses("scatter_add: index -1 is out of range", methods.scatter_add, arange(2), 0, { -1 }, { 1 })
    refuses("index_add: index 2 is out of range", methods.index_add, arange(2), 0, { 2 }, { 1 })
    refuses("the index must have the rank of the tensor", methods.gather, eye(2), 1, { 0 })
    refuses("longer than the tensor along axis 0", methods.gather, eye(1), 1, { { 0 }, { 0 } })
    refuses("longer than the source along axis 0", methods.scatter_add, arange(2), 0, { 0, 0 }, { 1 })
    refuses("the source must have shape [1, 2]", methods.index_add, eye(2), 0, { 0 }, { 1, 2 })
    refuses("the indices must be integers", methods.gather, eye(2), 0, eye(2))
    local largest = tensor({ math.maxinteger }, "int64")
    refuses("a sum overflows int64", methods.index_add, largest, 0, { 0 }, largest)
  end)
end)

describe("sort", function()
  it("is stable in both directions", function()
    for_random_tensors("sort", function(generator, t, axis)
      local descending, length = generator:int(0, 1) == 1, t:size(axis)
      local values, order = t:sort(axis, descending)
      assert.equal(t:gather(axis, order):bytes(), values:bytes())
      local ranks = values:to "int64" * (descending and -length or length) + order
      assert.is_true(ranks:slice(axis, 1):gt(ranks:slice(axis, 0, length - 1)):all())
    end)
  end)

  it("puts NaN last, and holds the zeros equal", function()
    local t = tensor { 0 / 0, 0.0, math.huge, -(0 / 0), -0.0, -math.huge, 0.0 }
    holds("int64", { 5, 1, 4, 6, 2, 0, 3 }, select(2, t:sort()))
    holds("int64", { 0, 3, 2, 1, 4, 6, 5 }, select(2, t:sort(0, true)))
    holds(
      "int64",
      { 2, 1, 0 },
      select(2, tensor({ "18446744073709551615", "18446744073709551614", 1 }, "uint64"):sort())
    )
    assert.same({ 2, 0 }, zeros({ 2, 0 }):sort():shape())
    refuses("`descending` must be a boolean", t.sort, t, 0, 1)
  end)
end)

describe("a reduction over a list of axes", function()
  it("is one over each in turn", function()
    for_random_tensors("axes", function(generator, t)
      local axes = generator:permutation(t:rank()):slice(0, 0, generator:int(0, t:rank())):totable()
      t = t:to(t:dtype() == "float16" and "float64" or t:dtype())
      for _, name in ipairs { "sum", "max", "min", "any", "all" } do
        local expected = t[name](t:reshape { 1, -1 }, 0):reshape(t:shape())
        for _, axis in ipairs(axes) do
          expected = t[name](expected, axis, true)
        end
        local kept, dropped = t[name](t, axes, true), t[name](t, axes)
        assert.same({ expected:shape(), expected:dtype() }, { kept:shape(), kept:dtype() })
        assert.is_true(expected:eq(kept):all())
        assert.same({ t:rank() - #axes, kept:bytes() }, { dropped:rank(), dropped:bytes() })
      end
    end)
    holds("float64", { 2.5, 4.5 }, arange(8):reshape({ 2, 2, 2 }):mean { -1, 0 })
    holds("float64", 2, eye(2):sum { 0, 1 })
    holds("float64", { 0, 0 }, zeros({ 3, 2, 0 }):sum { 0, 2 })
  end)

  it("refuses what it cannot reduce", function()
    refuses("sum: axis 1 is repeated", methods.sum, eye(2), { 1, -1 })
    refuses("max: axis 2 of shape [3, 2, 0] has no elements", methods.max, zeros { 3, 2, 0 }, { 0, 2 })
    refuses("argmax: expected one axis, got a list", methods.argmax, eye(2), { 0 })
  end)
end)
