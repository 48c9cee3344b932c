-- The operator NAME_grad of an operator that is defined in Lua. Its reference is a reverse pass over NAME's.

local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local gradients = {}

local MOST_SLOTS = 16

---@param slots opsh.Slot[]
---@return opsh.Slot[]
local function differentiable(slots)
  local floating = {}
  for _, slot in ipairs(slots) do
    if not slot.intermediate and (not slot.dtype or values.DTYPES[slot.dtype].kind == "float") then
      table.insert(floating, slot)
    end
  end
  return floating
end

---@param slots opsh.Slot[]
---@param names string[]
---@return opsh.Slot[]
function gradients.pick(slots, names)
  local picked = {}
  for i, name in ipairs(names) do
    fields.check_word(name, fields.names(slots), "slot")
    picked[i] = slots[fields.index_of(fields.names(slots), name)]
  end
  return picked
end

---@param slots opsh.Slot[]
---@param into opsh.Slot[]
---@return opsh.Slot[]
local function add_gradient_slots(slots, into)
  for _, slot in ipairs(slots) do
    table.insert(into, { name = "d" .. slot.name, dtype = slot.dtype, optional = slot.optional })
  end
  return into
end

---An input's gradient has that input's shape. If the gradient is not given the input, the only guess is the
---first output's shape, which the forward rule must then confirm.
---@param op opsh.Operator
---@param wrt opsh.Slot[]
---@param output string the first output that has a gradient
---@return function
local function shape_rule(op, wrt, output)
  return function(shapes, attrs)
    local guess, inputs, results = shapes["d" .. output], {}, {}
    for _, slot in ipairs(op.inputs) do
      inputs[slot.name] = shapes[slot.name] or not slot.optional and guess or nil
    end
    local ok, inferred = pcall(op.infer, op, inputs, attrs)
    local is_confirmed = ok and values.same_shape(inferred[output], guess)
    if not is_confirmed or (shapes[output] and not values.same_shape(shapes[output], guess)) then
      local message = "the shapes of the gradients do not follow from d%s of shape %s; check the inputs' shapes, "
        .. "or give the operator's `grad` an `infer`"
      errors.fail("InvalidArgument", message:format(output, values.shape_text(guess)))
    end
    for i, slot in ipairs(wrt) do
      results[i] = inputs[slot.name]
    end
    return table.unpack(results, 1, #wrt)
  end
end

---@param gradient opsh.Operator
---@param name string an input of its forward operator
function gradients.refuse_without(gradient, name)
  local message = "its reference needs %s too: add that to the inputs (a kernel is still given only what it `needs`)"
  errors.raise("NotFound", gradient.name, message:format(name))
end

---A linear operator's gradient does not depend on its input, so zeros stand for one that was not given.
---@param gradient opsh.Operator
---@param t opsh.Values
---@return opsh.Differentiation job without its function
local function describe_job(gradient, t)
  local op, job = assert(gradient.forward), { inputs = {}, guessed = {}, seeds = {}, wrt = {} }
  for _, slot in ipairs(op.inputs) do
    local name, has_gradient = slot.name, fields.index_of(fields.names(gradient.outputs), "d" .. slot.name)
    job.inputs[name] = t[name]
    if not (t[name] or slot.optional) then
      local planned = has_gradient and t["d" .. name] or gradients.refuse_without(gradient, name)
      job.inputs[name], job.guessed[name] = tensors.zeros(planned:shape()), true
    end
    if has_gradient and job.inputs[name] then
      table.insert(job.wrt, name)
    end
  end
  for _, slot in ipairs(differentiable(op.outputs)) do
    job.seeds[slot.name] = t["d" .. slot.name]
  end
  return job
end

---@param gradient opsh.Operator
---@param t opsh.Values
---@param attrs opsh.Attrs
---@return any ...
local function reverse_pass(gradient, t, attrs)
  local job, results = describe_job(gradient, t), {}
  function job.evaluate(inputs)
    return require("opsh.op.user").run(assert(gradient.forward), inputs, attrs)
  end
  local found, has_used_guess = require("opsh.trace").gradients(job)
  if next(job.guessed) and (has_used_guess or not found) then
    gradients.refuse_without(gradient, fields.sorted_keys(job.guessed)[1])
  elseif not found then
    errors.fail(
      "Unimplemented",
      ("the reference of %s is not tensor arithmetic throughout"):format(gradient.forward.name)
    )
  end
  for i, slot in ipairs(gradient.outputs) do
    results[i] = assert(found)[slot.name:sub(2)]
  end
  return table.unpack(results, 1, #gradient.outputs)
end

---The inputs that a gradient kernel does not need may be given all the same, for the reference.
---@param op opsh.Operator
---@param inputs opsh.Slot[] added to
local function add_reference_slots(op, inputs)
  for _, slot in ipairs(op.inputs) do
    if not fields.index_of(fields.names(inputs), slot.name) and #inputs < MOST_SLOTS then
      table.insert(inputs, { name = slot.name, dtype = slot.dtype, optional = true, serves_reference = true })
    end
  end
end

---A call in integers has no gradient, unless an input is floating whatever the call's dtype.
---@param op opsh.Operator
---@param wrt opsh.Slot[]
---@return string[]
local function gradient_dtypes(op, wrt)
  for _, slot in ipairs(wrt) do
    if slot.dtype then
      return op.dtypes
    end
  end
  local floating = {}
  for _, dtype in ipairs(op.dtypes) do
    if values.DTYPES[dtype].kind == "float" then
      table.insert(floating, dtype)
    end
  end
  return floating[1] and #floating < #op.dtypes and floating or op.dtypes
end

---@param op opsh.Operator
---@param needs opsh.Slot[]
---@param wrt opsh.Slot[]
---@param infer? function
---@param add fun(descriptor: opsh.Descriptor, rules: opsh.Rules): opsh.Operator
---@return opsh.Operator
local function define(op, needs, wrt, infer, add)
  local outputs, saved, gradient = differentiable(op.outputs), {}, nil
  for _, slot in ipairs(needs) do
    if fields.index_of(op.outputs, slot) then
      table.insert(saved, slot.name)
    end
  end
  local inputs = add_gradient_slots(outputs, needs)
  add_reference_slots(op, inputs)
  gradient = add({
    name = op.name .. "_grad",
    summary = ("The gradient of %s."):format(op.name),
    inputs = inputs,
    outputs = add_gradient_slots(wrt, {}),
    attrs = op.attrs,
    dtypes = gradient_dtypes(op, wrt),
  }, {
    infer = infer or shape_rule(op, wrt, outputs[1].name),
    reference = function(t, attrs)
      return (op.rules.gradient or reverse_pass)(assert(gradient), t, attrs, reverse_pass)
    end,
  })
  gradient.forward, gradient.saved = op, saved
  return gradient
end

---NAME_grad_grad is given all of NAME_grad's inputs. The saved outputs get no gradient: theirs goes to the inputs.
---@param gradient opsh.Operator
---@param add fun(descriptor: opsh.Descriptor, rules: opsh.Rules): opsh.Operator
local function define_second(gradient, add)
  local needs, wrt, taken = table.move(gradient.inputs, 1, #gradient.inputs, 1, {}), {}, fields.names(gradient.inputs)
  for _, slot in ipairs(differentiable(gradient.inputs)) do
    if not fields.index_of(gradient.saved, slot.name) and not fields.index_of(taken, "d" .. slot.name) then
      table.insert(wrt, slot)
    end
  end
  if #needs + #gradient.outputs <= MOST_SLOTS then
    define(gradient, needs, wrt, function(shapes)
      local results = {}
      for i, slot in ipairs(wrt) do
        results[i] = shapes[slot.name]
      end
      return table.unpack(results, 1, #wrt)
    end, add)
  end
end

---@param op opsh.Operator
---@param given table the operator's `grad`
---@param add fun(descriptor: opsh.Descriptor, rules: opsh.Rules): opsh.Operator
function gradients.declare(op, given, add)
  local all = table.move(op.outputs, 1, #op.outputs, #op.inputs + 1, fields.merge(op.inputs))
  fields.check(given, "Gradient", "`grad`")
  if type(given.needs) == "string" then
    fields.check_word(given.needs, { "all" }, "`needs`, which is a list of slots or")
  end
  local wrt = given.wrt and gradients.pick(differentiable(op.inputs), given.wrt) or differentiable(op.inputs)
  if #wrt == 0 or #differentiable(op.outputs) == 0 then
    source.raise(nil, "operator %s: a gradient needs a floating input and a floating output", op.name)
  end
  local needs = gradients.pick(all, given.needs == "all" and fields.names(all) or given.needs or {})
  define_second(define(op, needs, wrt, given.infer, add), add)
end

return gradients
