-- Declaring a contract, and single calls that honour one.

local registry = require "opsh.op.registry"
local shell = require "shell"

local outer

before_each(function()
  outer = registry.scope()
  registry.enter(registry.new_scope())
  operator "axpy" {
    inputs = { "X", "Y", { "Index", dtype = "int64", optional = true } },
    outputs = { "Out", "Twice" },
    dtypes = { "float16", "float32" },
    infer = function(shapes)
      return shapes.X, shapes.X
    end,
    reference = function(t)
      return t.X + t.Y, 2 * t.X
    end,
    grad = { needs = { "X", "Y" } },
  }
end)

after_each(function()
  registry.enter(outer)
end)

local function declare(definition, op)
  definition.name = "mine"
  definition.run = definition.run or function(t)
    return t.X + t.Y, 2 * t.X
  end
  kernel(op or "axpy")(definition)
  return registry.kernel(ops[op or "axpy"], "mine")
end

local function call(x, y, index)
  return ops.axpy(x, y, index, { kernel = "mine" })
end

local function floats(list)
  return tensor(list, "float32")
end

local function refuses(piece, ...)
  local ok, raised = pcall(...)
  assert.is_false(ok)
  shell.holds(raised, piece)
  return tostring(raised)
end

describe("a contract is refused at its line", function()
  for piece, buffers in pairs {
    ["unknown slot 'Z'"] = { Z = {} },
    ["unknown field 'stride'"] = { X = { stride = "rows" } },
    ["did you mean 'rows'?"] = { X = { strides = "row" } },
    ["`aliases` is for an output"] = { X = { aliases = "Y" } },
    ["`accumulates` is for an output"] = { X = { accumulates = true } },
    ["unknown input 'Twice'"] = { Out = { aliases = "Twice" } },
    ["must name an input"] = { Out = { aliases = {} } },
    ["`aliases` contradicts `updates`"] = { Out = { aliases = "X", updates = "Y" } },
    ["`accumulates` contradicts `updates`"] = { Out = { accumulates = true, updates = "X" } },
    ["which Twice updates"] = { Out = { aliases = "X" }, Twice = { updates = "X" } },
    ["memory of Index, which has another dtype"] = { Out = { aliases = "Index" } },
    ["memory of X, which has another dtype"] = { X = { dtype = "bfloat16" }, Out = { updates = "X" } },
    ["which is packed"] = { X = { format = "q4_0" }, Out = { aliases = "X" } },
    ["`format` is for an input"] = { Out = { format = "q4_0" } },
    ["`format` contradicts `dtype`"] = { X = { format = "q4_0", dtype = "float16" } },
    ['the strides can only be "rows"'] = { X = { format = "q4_0", strides = "any" } },
    ["holds floating values"] = { Index = { format = "q4_0" } },
    ["unknown format 'q4'"] = { X = { format = "q4" } },
    ["unknown dtype 'half'"] = { X = { dtype = "half" } },
    ["int8 cannot hold a floating result"] = { Out = { dtype = "int8" } },
    ["a power of two"] = { X = { alignment = 48 } },
    ["a number of bytes"] = { X = { overread = -1 } },
    ["which must be judged"] = { Out = { opaque = true } },
  } do
    it(piece, function()
      assert.matches("contract_call_test.lua:%d+: kernel mine: buffers", refuses(piece, declare, { buffers = buffers }))
    end)
  end

  it("for a `wrt` that does not fit", function()
    refuses("`wrt` is for a kernel of a gradient", declare, { wrt = { "X" } })
    refuses("unknown input with a gradient 'Index'", declare, { wrt = { "Index" } }, "axpy_grad")
    local left_out = { wrt = "X", buffers = { dY = { accumulates = true } } }
    refuses("`wrt` leaves this gradient out", declare, left_out, "axpy_grad")
  end)
end)

describe("a call through `ops`", function()
  it("starts a sum at zero, and updates a copy", function()
    declare {
      buffers = { Out = { accumulates = true }, Twice = { updates = "X" } },
      run = function(t)
        t.Out:assign(t.Out + t.X + t.Y)
        t.X:assign(t.Twice * 2)
      end,
    }
    local x = floats { 1, 2 }
    local out, twice = call(x, floats { 10, 20 })
    assert.same({ { 11, 22 }, { 2, 4 }, { 1, 2 } }, { out:totable(), twice:totable(), x:totable() })
  end)

  it("takes a slot in its own dtype or the operator's, and refuses what does not fit", function()
    declare {
      dtypes = { "float32" },
      buffers = { X = { dtype = "bfloat16" }, Index = { dtype = "int8" }, Out = { dtype = "float64" } },
      run = function(t)
        assert.same({ "bfloat16", "int8" }, { t.X:dtype(), t.Index:dtype() })
        return t.X:to "float64" + t.Y, 2 * t.X:to "float32"
      end,
    }
    local y, index = floats { 0 }, tensor({ 5 }, "int64")
    local out = call(floats { 257.5 }, y, index)
    assert.same({ "float64", 258 }, { out:dtype(), out:get(0) })
    assert.equal(3, call(tensor({ 3 }, "bfloat16"), y, index:to "int8"):get(0))
    refuses("Index holds values that do not fit int8", call, y, y, index * 100)
  end)

  it("needs a packed input's bytes, which the reference then takes too", function()
    declare {
      buffers = { X = { format = "q8_0" } },
      run = function(t)
        local x = formats.q8_0.decode(t.X):to "float32"
        return x + t.Y, 2 * x
      end,
    }
    local packed, y = ones(34, "uint8"), zeros(32, "float32")
    packed:set(1, 0x3c)
    assert.equal(1 + 2 ^ -10, call(packed, y):get(31))
    assert.equal(1 + 2 ^ -10, ops.axpy(packed, y):get(31))
    refuses("X must be given packed", call, y, y)
    refuses("a multiple of 34 bytes", call, ones(33, "uint8"), y)
  end)

  it("releases what it prepared, even after a refusal", function()
    local events = {}
    declare {
      prepare = function()
        return { handle = "open" }
      end,
      run = function(t)
        table.insert(events, t.handle)
        fail("OutOfRange", "no")
      end,
      release = function()
        table.insert(events, "closed")
      end,
    }
    local kernel = registry.kernel(ops.axpy, "mine")
    local planned = require("opsh.contract.adapt").plan(kernel, ops.axpy, { X = floats { 1 }, Y = floats { 1 } })
    assert.equal("OutOfRange", require("opsh.contract.guarded").once(kernel, planned).raised.kind)
    assert.same({ "open", "closed" }, events)
  end)
end)

describe("a gradient kernel", function()
  it("takes its forward kernel's dtypes, in either order, but not its buffers", function()
    local gradient = declare({}, "axpy_grad")
    declare { dtypes = { "float32" }, buffers = { X = { alignment = 64 } } }
    assert.same({ { "float32" } }, { gradient.dtypes, gradient.buffers })
    assert.same({ "float32" }, declare({}, "axpy_grad").dtypes)
  end)

  it("is given, and judged on, only the gradients in `wrt`", function()
    local function check(factor)
      declare {}
      declare({
        wrt = { "Y" },
        run = function(t)
          assert.is_nil(t.dX)
          return t.dOut * factor
        end,
      }, "axpy_grad")
      return (gradcheck("axpy", { X = floats { 1, 2 }, Y = floats { 3, 4 } }))
    end
    assert.same({ true, false }, { check(1), check(2) })
  end)
end)

describe("a strided buffer", function()
  local function transposed()
    local storage = arange(6, "float32")
    return require("opsh.contract.strided").new("X", storage, { 1, 2 }, zeros({ 2, 3 }, "float32")), storage
  end

  it("reads and writes through its strides", function()
    local buffer, storage = transposed()
    assert.same({ { 0, 2, 4 }, { 1, 3, 5 } }, buffer:copy():totable())
    assert.same({ 2, 3, 5, 4 }, { buffer:stride(-1), buffer:size(1), buffer:get(1, 2), buffer:ptr(4):get(0) })
    buffer:assign(arange(3)):set(1, 0, 9)
    assert.same({ 0, 9, 1, 1, 2, 2 }, storage:totable())
  end)

  it("refuses what only a dense tensor can do", function()
    local buffer = transposed()
    refuses("X is strided, and `reshape` needs a dense tensor", function()
      return buffer:reshape(6)
    end)
    refuses("X is strided", function()
      return 2 * buffer
    end)
    assert.is_false((pcall(zeros({ 2, 3 }).assign, zeros { 2, 3 }, buffer)))
    assert.is_false((pcall(buffer.get, buffer, 2, 0)))
  end)
end)

describe("the layouts of a call", function()
  local adapt, guarded = require "opsh.contract.adapt", require "opsh.contract.guarded"

  -- Every element's offset is distinct, unless a stride is 0; and a stride is 0 only where it may be.
  local function check_strides(buffer, kind, may_repeat)
    local offsets, count, seen = { 0 }, 0, {}
    for axis = 0, buffer:rank() - 1 do
      local stride, longer = buffer:stride(axis), {}
      assert(stride > 0 or (stride == 0 and may_repeat))
      assert(kind == "any" or (axis == buffer:rank() - 1 and stride == 1) or stride >= buffer:stride(axis + 1))
      for i = 0, stride == 0 and 0 or buffer:size(axis) - 1 do
        for _, offset in ipairs(offsets) do
          table.insert(longer, offset + i * stride)
        end
      end
      offsets = longer
    end
    for _, offset in ipairs(offsets) do
      count, seen[offset] = count + (seen[offset] and 0 or 1), true
    end
    assert.equal(#offsets, count)
  end

  it("stay within the contract, and carry every value there and back", function()
    local kernel = declare {
      buffers = {
        X = { strides = "any" },
        Y = { strides = "rows" },
        Out = { strides = "any", aliases = { "X", "Y" } },
      },
      run = function(t)
        check_strides(t.X, "any", true)
        check_strides(t.Y, "rows")
        check_strides(t.Out, "any")
        t.Twice:assign(2 * t.X:copy())
        t.Out:assign(t.X:copy() + t.Y:copy())
      end,
    }
    local random = require("opsh.core.tensor").random "layouts"
    for _ = 1, 25 do
      local shape = random:randint(1, 4, { random:int(1, 5) }):totable()
      local x, y = random:randn(shape, "float32"), random:randn(shape, "float32")
      local attempts, failure = guarded.run(kernel, adapt.plan(kernel, ops.axpy, { X = x, Y = y }))
      assert.same({ 1 }, { attempts and #attempts, failure })
      assert.same((x + y):totable(), attempts[1].outputs.Out:totable())
    end
  end)

  it("of a brief run are few, and all among those of a full one", function()
    local layouts, place = require "opsh.contract.layouts", require "opsh.contract.place"
    local kernel = declare { buffers = { X = { strides = "any" }, Out = { strides = "any", aliases = "X" } } }
    for _, size in ipairs { 3, 200 } do
      local x = randn({ size, size }, "float32")
      local slots, full = place.slots(kernel, adapt.plan(kernel, ops.axpy, { X = x, Y = x })), {}
      for _, layout in ipairs(layouts.later(kernel, slots)) do
        full[(layouts.describe(layout) or "") .. layout.poison] = true
      end
      local brief = layouts.later(kernel, slots, true)
      assert.is_true(#brief <= 7)
      for _, layout in ipairs(brief) do
        assert.is_true(full[(layouts.describe(layout) or "") .. layout.poison])
      end
    end
  end)
end)

describe("an accumulating output", function()
  it("starts at values of its result's size, which neither cancel it nor overflow", function()
    local kernel = { name = "mine", run = print, buffers = { Out = { accumulates = true } } }
    local random = require("opsh.core.tensor").random "initial"
    for _, dtype in ipairs { "int8", "uint8", "int32", "float16", "float32" } do
      local info, x = require("opsh.values").DTYPES[dtype], random:bits({ 999 }, dtype)
      local planned = require("opsh.contract.adapt").plan(kernel, ops.reverse, { X = x }, { axis = 0 })
      local start, result = planned.initial.Out:to "float64", x:flip(0):to "float64"
      result = where(result:isfinite(), result, 0)
      local sum, high, room = start + result, info.max or info.largest, info.largest and 4 or 0
      assert.is_true((sum:le(high + room) & sum:ge((info.min or -high) - room)):all() and start:abs():max() > high / 64)
      assert.is_true(info.kind == "unsigned" or start:ne(0):all() and start:min() < 0)
      assert.is_true(info.kind ~= "float" or sum:abs():ge(0.99 * result:abs()):all())
    end
  end)
end)

describe("scratch", function()
  it("is poisoned outside a kernel too, and refuses a bad alignment", function()
    assert.is_true(scratch({ 2, 3 }, "float32"):isnan():all())
    assert.equal("uint8", scratch(5):dtype())
    refuses("a power of two", scratch, 5, "uint8", 3)
  end)
end)
