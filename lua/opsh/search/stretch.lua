-- Cases too long for the reference. One size is stretched, by putting a filler many times after the first third of
-- its axes, and the kernel's results at the two ends are judged as those of the short case.
--
-- That is sound only if the filler changes nothing at the ends: zeros in a sum, or anything along a batch. So the
-- reference is first run with fillers and without, and must give the same bits in float64. A saturated
-- function would do so by luck, so the same is asked of it on small values.

local adapt = require "opsh.contract.adapt"
local check = require "opsh.core.check"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local guarded = require "opsh.contract.guarded"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local stretch = {}

local PIECES = 3
---With this many fillers, an index into any later piece lands in one of them, as it will in the stretched case.
local TRIED_FILLERS = PIECES - 1
local SMALL = 2 ^ -4
---The reference runs on the short case several times while the sweep is planned.
local MOST_SHORT_COST = require("opsh.search.cost").SECOND / 4

---@class opsh.Stretch
---@field axes table<string, integer> by slot, from 0
---@field times integer
---@field is_zero boolean the filler is zeros, or else the first piece
---@field is_mapped? boolean the fillers share their memory, and the buffers are not the sandbox's
---@field shapes opsh.Shapes of the stretched case

---@param short opsh.Sketch
---@param longer opsh.Sketch with a fourth piece
---@return table<string, integer>? nil unless at most one axis of each slot has grown, and by a third
local function find_axes(short, longer)
  local axes = {}
  for slot, shape in pairs(short.shapes) do
    local other = longer.shapes[slot]
    if not other or #other ~= #shape then
      return nil
    end
    for axis, size in ipairs(shape) do
      if size == 0 or other[axis] ~= size and (axes[slot] or other[axis] * PIECES ~= size * (PIECES + 1)) then
        return nil
      end
      axes[slot] = other[axis] ~= size and axis - 1 or axes[slot]
    end
  end
  return next(axes) and axes
end

---@param leaf opsh.Tensor
---@param axis integer
---@param is_zero boolean
---@return opsh.Tensor
local function filler_of(leaf, axis, is_zero)
  local piece = leaf:slice(axis, 0, leaf:size(axis) // PIECES)
  return is_zero and tensors.zeros(piece:shape(), piece:dtype()) or piece
end

---@param inputs opsh.Values
---@param how opsh.Stretch
---@param times integer
---@return opsh.Values
local function lengthened(inputs, how, times)
  local long = fields.merge(inputs)
  for slot, leaf in pairs(inputs) do
    local axis = how.axes[slot]
    if axis then
      local third, filler = leaf:size(axis) // PIECES, filler_of(leaf, axis, how.is_zero)
      local parts = { leaf:slice(axis, 0, third) }
      for i = 1, times do
        parts[i + 1] = filler
      end
      table.insert(parts, leaf:slice(axis, third))
      long[slot] = tensors.concat(parts, axis)
    end
  end
  return long
end

---@param outputs opsh.Values
---@param how opsh.Stretch
---@param times integer
---@return opsh.Values without what stands for the fillers
local function ends_of(outputs, how, times)
  local ends = fields.merge(outputs)
  for slot, leaf in pairs(outputs) do
    local axis = how.axes[slot]
    if axis then
      local piece = leaf:size(axis) // (PIECES + times)
      ends[slot] = tensors.concat({ leaf:slice(axis, 0, piece), leaf:slice(axis, (times + 1) * piece) }, axis)
    end
  end
  return ends
end

---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Values
local function reference_on(kernel, op, inputs, attrs)
  local call = assert(adapt.plan_from_zero(kernel, op, inputs, attrs))
  return op.folder and kernels.run(registry.REFERENCE, call, call.inputs)
    or require("opsh.op.user").evaluate(call, call.inputs)
end

---@param input any
---@return any scaled by a power of two to below SMALL, if it is floating
local function scaled_down(input)
  local size = tensors.is_tensor(input) and values.is_float(input) and input:to("float64"):abs():max() or 0
  return size > 0 and size < math.huge and input * (SMALL * 2 ^ -math.ceil(math.log(size, 2))) or input
end

---@param subject opsh.Subject
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param how opsh.Stretch
---@return boolean whether its filler changes nothing at the ends
local function is_neutral(subject, inputs, attrs, how)
  local expected = reference_on(subject.kernel, subject.op, inputs, attrs)
  local ok, outputs = pcall(reference_on, subject.kernel, subject.op, lengthened(inputs, how, TRIED_FILLERS), attrs)
  for slot, ends in pairs(ok and ends_of(outputs, how, TRIED_FILLERS) or {}) do
    -- Copies are for a batch, which every output has.
    ok = ok and (how.is_zero or how.axes[slot] ~= nil) and check.same_bits(ends, expected[slot])
  end
  return ok
end

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param how opsh.Stretch its `is_zero` is set
---@return boolean
local function find_filler(subject, recipe, how)
  local inputs, attrs = subject:realize(recipe)
  local small = {}
  for name, input in pairs(assert(inputs)) do
    small[name] = scaled_down(input)
  end
  for _, is_zero in ipairs { false, true } do
    how.is_zero = is_zero
    if is_neutral(subject, assert(inputs), attrs, how) then
      local ok, is_so_when_small = pcall(is_neutral, subject, small, attrs, how)
      -- Small values may lie outside the domain.
      if is_so_when_small or not ok then
        return true
      end
    end
  end
  return false
end

---@class opsh.StretchWish
---@field range opsh.Range the size to stretch
---@field piece integer its length in each piece
---@field size? integer the least that it is stretched to
---@field elements? number or else, the least elements of the largest tensor
---@field draws? table<string, integer> the other sizes
---@field seed string

---@param short opsh.Sketch
---@param axes table<string, integer>
---@param wish opsh.StretchWish
---@return integer
local function count_fillers(short, axes, wish)
  local most = 0
  for slot in pairs(axes) do
    most = math.max(most, require("opsh.search.fill").count(short.shapes[slot]))
  end
  return math.ceil(wish.size and wish.size / wish.piece or wish.elements / (most / PIECES)) | 1
end

---Worked out, not drawn: a generator that computes with its tensors would need all their memory.
---@param space opsh.Space
---@param short opsh.Sketch
---@param axes table<string, integer>
---@param key string of the stretched draw
---@param times integer
---@return opsh.Sketch
local function stretched_sketch(space, short, axes, key, times)
  local long = fields.merge(short, { shapes = {}, drawn = {}, misfits = {} })
  for _, slot in ipairs(space.op.inputs) do
    local shape, axis = short.shapes[slot.name], axes[slot.name]
    long.shapes[slot.name] = axis and fields.merge(shape, { [axis + 1] = shape[axis + 1] // PIECES * (PIECES + times) })
      or shape
  end
  for i, drawn in ipairs(short.drawn) do
    long.drawn[i] = drawn.key == key and fields.merge(drawn, { value = drawn.value // PIECES * (PIECES + times) })
      or drawn
  end
  space:complete(long)
  return long
end

---@param subject opsh.Subject
---@param space opsh.Space
---@param wish opsh.StretchWish
---@return opsh.Sketch? short the case that is judged, with its `stretch`; nil if this size cannot be stretched
---@return opsh.Sketch? long the case that the kernel gets
function stretch.plan(subject, space, wish)
  local key, piece = wish.range.key, wish.piece
  local short = require("opsh.search.small").grant(space, {
    seed = wish.seed,
    pins = { [key] = PIECES * piece },
    draws = wish.draws,
    range = wish.range,
    scale = "one",
    style = floats.INTEGERS,
    special = false,
  })
  -- Where several answers are right, a kernel's may lie in the filler though the reference's does not.
  if subject.against or subject.op:get_rules().accepts or not (short and steer.fits(short)) then
    return nil
  end
  if short.cost > MOST_SHORT_COST * subject.effort then
    return nil
  end
  local longer = space:sketch(steer.with_draw(short, key, (PIECES + 1) * piece))
  local axes = longer and steer.fits(longer) and find_axes(short, longer)
  local times = axes and count_fillers(short, axes, wish)
  if not (axes and times) or (PIECES + times) * piece > wish.range.high then
    return nil
  end
  local long = stretched_sketch(space, short, axes, key, times)
  local how = { axes = axes, times = times, is_zero = false, shapes = long.shapes }
  local outer = table.pack(process.doing("the reference", true))
  local ok, is_found = pcall(find_filler, subject, short.recipe, how)
  process.doing(table.unpack(outer, 1, outer.n))
  if not (ok and is_found and steer.fits(long)) then
    return nil
  end
  short.recipe.stretch = how
  return short, long
end

---@param slots opsh.Values
---@param how opsh.Stretch
---@param is_zero boolean
---@return opsh.Values? nil if they cannot be mapped
local function mapped(slots, how, is_zero)
  local long = {}
  for slot, leaf in pairs(slots) do
    local axis = how.axes[slot]
    long[slot] = not axis and leaf:copy()
      or require("opsh.core.stretch").tensor(leaf, filler_of(leaf, axis, is_zero), axis, how.times)
    if not long[slot] then
      return nil
    end
  end
  return long
end

---Whether a kernel can be given mapped buffers: the contract must not need to place them.
---@param kernel opsh.Kernel
---@return boolean
function stretch.takes_mapped(kernel)
  for _, buffer in pairs(kernel.buffers or {}) do
    if buffer.format or buffer.updates or buffer.accumulates or buffer.opaque or buffer.overread then
      return false
    end
  end
  return kernel.run ~= nil
end

---@param planned opsh.Tensor
---@return opsh.Tensor
local function poisoned(planned)
  return tensors.from_bytes(("\251"):rep(values.count_bytes(planned)), planned:dtype(), planned:shape())
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param how opsh.Stretch
---@return opsh.Attempt? nil if there is no such call
local function run_mapped(kernel, call, how)
  local inputs = mapped(require("opsh.contract.place").slots(kernel, call).inputs, how, how.is_zero)
  local outputs = inputs and mapped(values.map_all(call.outputs, poisoned), how, false)
  local long = fields.merge(call, { inputs = inputs, outputs = outputs })
  if not (inputs and outputs) or kernel.supports and kernels.declines(kernel, long) then
    return nil
  end
  process.doing(kernels.title(kernel, call))
  local ok, result = pcall(kernels.run, kernel, long, inputs, outputs)
  process.doing()
  local is_refusal = require("opsh.op.errors").is(result)
  return ok and { outputs = result }
    or is_refusal and { raised = result }
    or { failure = verdicts.failed("error", "%s", tostring(result)) }
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param how opsh.Stretch
---@return opsh.Attempt? nil if the kernel declines it
local function run_copied(kernel, call, how)
  local long = adapt.plan_from_zero(kernel, call.op, lengthened(adapt.as_written(call), how, how.times), call.attrs)
  return long and guarded.once(kernel, long)
end

---Runs the kernel on the stretched case.
---@param kernel opsh.Kernel
---@param call opsh.Call the short one
---@param how opsh.Stretch
---@return opsh.Kernel? stand_in a kernel that gives, on the short call, what this one gave at the ends
---@return opsh.Verdict? failure neither, if the kernel does not take the case
function stretch.run(kernel, call, how)
  local attempt = (how.is_mapped and run_mapped or run_copied)(kernel, call, how)
  if not (attempt and attempt.outputs) then
    local refusal = attempt and attempt.raised
    return nil,
      refusal and verdicts.failed("refused", "the kernel refused valid input: %s", refusal)
        or attempt and attempt.failure
  end
  local ends, stand_in = ends_of(attempt.outputs, how, how.times), fields.merge(kernel, { buffers = {} })
  for slot, buffer in pairs(kernel.buffers or {}) do
    stand_in.buffers[slot] = call.outputs[slot] and buffer.dtype and { dtype = buffer.dtype } or nil
  end
  stand_in.prepare, stand_in.release, call.initial, call.opaque = nil, nil, nil, nil
  function stand_in.run(t)
    for slot, leaf in pairs(ends) do
      t[slot] = leaf
    end
  end
  return stand_in
end

return stretch
