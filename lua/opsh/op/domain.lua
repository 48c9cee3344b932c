-- Which calls a kernel takes, as its `shapes`, `sizes`, `attrs` and `values` state it. A sweep steers by the misfits
-- that this module lists; any other case is declined with the first of them.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local shapes = require "opsh.op.shapes"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local domain = {}

---@alias opsh.ValueRule opsh.given.OperatorValues

---@class opsh.Domain
---@field shapes opsh.Patterns
---@field sizes table<string, opsh.SizeRule>
---@field attrs opsh.Attrs
---@field values table<string, opsh.ValueRule>
---@field formats table<string, opsh.BlockFormat> by packed input
---@field buffers table<string, opsh.Buffer>
---@field slots opsh.Slot[]
---@field common opsh.Patterns the operator's own, whose names a kernel may use too

local SAMPLES = { int = 0, ints = 0, bool = false, float = 0, string = "" }

---@param op opsh.Operator
---@return opsh.Operator? the operator whose gradient this is
local function forward_of(op)
  return op.forward or op.folder and registry.ops[op.name:match "^(.*)_grad$"]
end

---The patterns of a forward operator's slots, for those of its gradient. A gradient has the shape of its value.
---@param op opsh.Operator
---@param patterns? opsh.Patterns
---@return opsh.Patterns
local function inherited(op, patterns)
  local own = {}
  for _, slot in ipairs(patterns and shapes.slots(op) or {}) do
    ---@cast patterns -?
    own[slot.name] = patterns[slot.name] or patterns[slot.name:match "^d(.+)"] or nil
  end
  return own
end

---@param op opsh.Operator
---@return opsh.Patterns
local function common_patterns(op)
  if op.forward then
    return inherited(op, op.forward.rules.shapes)
  end
  return op.rules and op.rules.shapes or {}
end

---@param kernel opsh.Kernel
---@return table<string, opsh.BlockFormat>
local function formats_of(kernel)
  local formats = {}
  for slot, buffer in pairs(kernel.buffers or {}) do
    formats[slot] = buffer.format and require("opsh.blocks").find(buffer.format)
  end
  return formats
end

---@type table<opsh.Kernel, opsh.Domain>
local known = setmetatable({}, { __mode = "k" })

---What a kernel states, and for a gradient kernel what it inherits.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Domain
function domain.of(op, kernel)
  if kernel.run and known[kernel] then
    return known[kernel]
  end
  local forward = forward_of(op)
  local parent = forward and registry.kernel(forward, kernel.name) or {}
  known[kernel] = {
    shapes = fields.merge(inherited(op, parent.shapes), kernel.shapes),
    sizes = fields.merge(parent.sizes, kernel.sizes),
    attrs = fields.merge(parent.attrs, kernel.attrs),
    values = fields.merge(parent.values, kernel.values),
    formats = formats_of(kernel),
    buffers = kernel.buffers or {},
    slots = shapes.slots(op),
    common = common_patterns(op),
  }
  return known[kernel]
end

---@param own opsh.Domain
---@param given opsh.Shapes
---@param misfits opsh.Misfit[] added to
---@return table<string, any> n
local function bind(own, given, misfits)
  local common, n = {}, {}
  shapes.match(own.slots, own.common, given, common, {})
  shapes.match(own.slots, own.shapes, given, n, misfits)
  return fields.merge(common, n)
end

---@param value any
---@return string
local function attr_text(value)
  return type(value) == "table" and values.shape_text(value) or tostring(value)
end

---@param name string
---@param fixed any
---@param given any
---@param misfits opsh.Misfit[] added to
function domain.match_attr(name, fixed, given, misfits)
  local wanted, actual = type(fixed) == "table" and fixed or { fixed }, type(given) == "table" and given or { given }
  local function misfit(id, got, want)
    local why = ("%s must be %s, got %s"):format(name, attr_text(fixed), attr_text(given))
    local found = { id = name .. id, why = why, attr = name, is_structural = id == " length" }
    if math.type(got) and math.type(want) then
      found.actual, found.wanted = got, want
    end
    table.insert(misfits, found)
  end
  if #wanted ~= #actual then
    return misfit(" length", #actual, #wanted)
  end
  for i, item in ipairs(wanted) do
    if actual[i] ~= item then
      misfit(" " .. i, actual[i], item)
    end
  end
end

---Every way in which a call's shapes and attributes lie outside a domain.
---@param op opsh.Operator
---@param own opsh.Domain
---@param given opsh.Shapes of the inputs and outputs
---@param attrs opsh.Attrs with their defaults
---@return opsh.Misfit[]
---@return table<string, any> n
function domain.misfits(op, own, given, attrs)
  local misfits = {}
  for _, slot in ipairs(op.inputs) do
    local pattern, shape, format = own.shapes[slot.name], given[slot.name], own.formats[slot.name]
    if pattern ~= nil and (pattern == false) ~= (shape == nil) then
      local why = (pattern and "%s must be given" or "%s must be left out"):format(slot.name)
      table.insert(misfits, { id = slot.name, why = why, is_structural = true })
    elseif format and shape then
      shapes.limit("the last axis of " .. slot.name, { multiple = format.block }, shape[#shape] or 1, misfits)
    end
  end
  for _, attr in ipairs(op.attrs) do
    if own.attrs[attr.name] ~= nil then
      domain.match_attr(attr.name, own.attrs[attr.name], attrs[attr.name], misfits)
    end
  end
  local n = bind(own, given, misfits)
  for _, name in ipairs(next(own.sizes) and fields.sorted_keys(own.sizes) or {}) do
    shapes.limit(name, own.sizes[name], n[name], misfits)
  end
  return misfits, n
end

---@param call opsh.Call
---@return opsh.Shapes
local function shapes_of(call)
  local given = {}
  for name, value in pairs(fields.merge(call.inputs, call.outputs, call.opaque)) do
    given[name] = tensors.is_tensor(value) and value:shape() or nil
  end
  return given
end

---Where a tensor holds a NaN, an infinity or a subnormal number.
---@param leaf opsh.Tensor floating
---@return opsh.Tensor
function domain.is_special(leaf)
  local size = leaf:to("float64"):abs()
  local is_normal = tensors.where(size:isfinite(), size:ge(values.DTYPES[leaf:dtype()].tiny), false)
  return tensors.where(is_normal, false, size:ne(0))
end

---@param leaf opsh.Tensor
---@param rule opsh.ValueRule
---@return string? what it holds that the rule excludes
local function find_excluded(leaf, rule)
  local wide = (rule.min or rule.max) and leaf:to "float64"
  if wide and rule.min and wide:lt(rule.min):any() then
    return "a value below " .. rule.min
  elseif wide and rule.max and wide:gt(rule.max):any() then
    return "a value above " .. rule.max
  elseif rule.special == false and values.is_float(leaf) and domain.is_special(leaf):any() then
    return "a NaN, an infinity or a subnormal number"
  end
end

---@param own opsh.Domain
---@return boolean
local function is_everything(own)
  local has_rule = next(own.shapes) or next(own.sizes) or next(own.attrs) or next(own.values) or next(own.formats)
  return not has_rule and not next(own.common)
end

---The call that was admitted last, which is usually about to run in many layouts.
local last, last_sizes = setmetatable({}, { __mode = "v" }), {}

---The named sizes of a call that the kernel takes; otherwise nil, and why it does not.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return table<string, any>? n
---@return string? why
function domain.admit(kernel, call)
  local own = kernel.run and domain.of(call.op, kernel)
  if not own or is_everything(own) then
    last.call, last.kernel, last_sizes = call, kernel, {}
    return {}
  end
  local misfits, n = domain.misfits(call.op, own, shapes_of(call), call.attrs)
  if misfits[1] then
    return nil, misfits[1].why
  end
  for _, slot in ipairs(call.op.inputs) do
    local rule, input = own.values[slot.name], call.inputs[slot.name]
    for _, leaf in ipairs(rule and input and values.leaves(input) or {}) do
      local excluded = find_excluded(leaf, rule)
      if excluded then
        return nil, ("%s holds %s"):format(slot.name, excluded)
      end
    end
  end
  last.call, last.kernel, last_sizes = call, kernel, n
  return domain.sizes(kernel, call)
end

---The named sizes of a call that the kernel has admitted, in a table of their own.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return table<string, any>
function domain.sizes(kernel, call)
  if last.call ~= call or last.kernel ~= kernel then
    local own = domain.of(call.op, kernel)
    return is_everything(own) and {} or bind(own, shapes_of(call), {})
  end
  local n = fields.merge(last_sizes)
  n[shapes.LEADING] = n[shapes.LEADING] and fields.merge(n[shapes.LEADING])
  return n
end

---Raises unless these are values that the operator's attributes can have.
---@param op opsh.Operator
---@param attrs opsh.Attrs
---@param owner string begins the message
function domain.check_attrs(op, attrs, owner)
  fields.check_keys(attrs, fields.names(op.attrs), "attribute")
  local slots, all = {}, op:with_defaults(attrs)
  for _, slot in ipairs(op.inputs) do
    slots[slot.name] = {}
  end
  for _, attr in ipairs(op.attrs) do
    if all[attr.name] == nil then
      all[attr.name] = SAMPLES[attr.type]
    end
  end
  -- Only the types are checked: a handle defined like this one has no shape rule.
  local core = require "opsh.core.op"
  local ok, raised = pcall(core.infer, op.folder and core.define(op) or op.handle, slots, all)
  if require("opsh.op.errors").is(raised) then
    source.raise(nil, "%s %s", owner, raised.message)
  elseif not ok then
    error(raised, 0)
  end
end

---@param op opsh.Descriptor
---@param rules table<string, opsh.ValueRule>
---@param owner string
---@param class "KernelValues"|"OperatorValues"
function domain.check_values(op, rules, owner, class)
  fields.check_keys(rules, fields.names(op.inputs), ("input of %s:"):format(op.name))
  for slot, rule in pairs(rules) do
    fields.check(rule, class, ("%s: the `values` of %s"):format(owner, slot))
    if not ((rule.min or -math.huge) <= (rule.max or math.huge)) then
      source.raise(nil, "%s: the `values` of %s need min <= max", owner, slot)
    end
  end
end

---A kernel's patterns must be a case of the operator's. With each of its names taken for one unknown size, its fixed
---sizes must then satisfy the operator's rules, and so must some size in each of its ranges.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Misfit?
local function find_contradiction(op, kernel)
  local given, n, misfits, slots = {}, {}, {}, shapes.slots(op)
  for slot, pattern in pairs(kernel.shapes or {}) do
    local unknown = setmetatable({}, {
      __index = function()
        return -1
      end,
    })
    given[slot] = pattern and pattern[1] ~= shapes.LEADING and shapes.fill(pattern, unknown) or nil
  end
  shapes.match(slots, common_patterns(op), given, n, misfits)
  for name, rule in pairs(op.rules and op.rules.sizes or {}) do
    shapes.limit(name, { min = rule.min, multiple = rule.multiple }, n[name], misfits)
  end
  for slot, rule in pairs(kernel.values or {}) do
    local common = op.rules and op.rules.values and op.rules.values[slot] or {}
    if (rule.min or -math.huge) > (common.max or math.huge) or (rule.max or math.huge) < (common.min or -math.huge) then
      return { id = slot, why = ("their `values` of %s have none in common"):format(slot) }
    end
  end
  return misfits[1]
end

---Raises if what a kernel states contradicts itself or its operator.
---@param op opsh.Operator
---@param kernel opsh.Kernel
function domain.check_kernel(op, kernel)
  local owner, forward = "kernel " .. kernel.name, forward_of(op)
  local parent = forward and registry.kernel(forward, kernel.name) or {}
  shapes.check_patterns(op, kernel.shapes or {}, owner)
  shapes.check_sizes(kernel.sizes or {}, shapes.names(kernel.shapes, parent.shapes, common_patterns(op)), owner)
  domain.check_values(op, kernel.values or {}, owner, "KernelValues")
  if kernel.attrs then
    domain.check_attrs(op, kernel.attrs, owner .. ":")
  end
  local misfit = find_contradiction(op, kernel)
  if misfit then
    source.raise(nil, "%s contradicts operator %s: %s", owner, op.name, (misfit.why:gsub("%-1%f[%D]", "?")))
  end
end

return domain
