-- The cases that one operator's generator can draw for one kernel in one dtype. A recipe becomes either a sketch,
-- which has only shapes and attributes and costs the same at any size, or the inputs themselves.

local check = require "opsh.core.check"
local costs = require "opsh.search.cost"
local domain = require "opsh.op.domain"
local draw = require "opsh.search.draw"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local fill = require "opsh.search.fill"
local floats = require "opsh.search.floats"
local process = require "opsh.core.process"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

---@class opsh.Sketch
---@field recipe opsh.Recipe with every draw filled in
---@field drawn opsh.Drawn[]
---@field tensor_count integer
---@field has_patterns? boolean it has masks, indices or special values
---@field shapes opsh.Shapes of the inputs and outputs
---@field options table<string, opsh.TensorOptions> of the inputs that are given as they were drawn
---@field attrs opsh.Attrs
---@field misfits opsh.Misfit[]
---@field refusal? string of the operator's shape rule
---@field elements number
---@field terms number
---@field cost number of a forward check

---@class opsh.Space
---@field op opsh.Operator
---@field dtype string
---@field domains opsh.Domain[] a case must lie in all of them
---@field fixed { shapes: opsh.Patterns, attrs: opsh.Attrs }
---@field largest? number of a size
---@field longest? number of an axis: `largest`, unless the generator's least case has a longer one
---@field surveyed? opsh.Survey
---@field ranges? table<string, opsh.Range> what the survey found
---@field forced opsh.Attrs fixed attributes that the generator never draws
---@field repairs table<string, string> by misfit, the draw that last repaired it
---@field sums_products? boolean several floating inputs meet along an axis that no output has
---@field rates opsh.Rates
---@field level? integer how many kinds of stand-in the generator has refused, plus 1
local Space = {}
Space.__index = Space

---No case has more input elements, or more output elements.
Space.MOST_ELEMENTS = 9 << 23

---@param op opsh.Operator
---@param dtype string
---@param domains opsh.Domain[]
---@param largest? number
---@return opsh.Space
function Space.new(op, dtype, domains, largest)
  local fixed = { shapes = {}, attrs = {} }
  for _, own in ipairs(domains) do
    fixed = { shapes = fields.merge(own.shapes, fixed.shapes), attrs = fields.merge(own.attrs, fixed.attrs) }
  end
  local space = { op = op, dtype = dtype, domains = domains, fixed = fixed, largest = largest }
  space.forced, space.repairs, space.rates = {}, {}, costs.USUAL
  return setmetatable(space, Space)
end

---All that a sketch needs of a tensor. Any other use raises an error.
local StandIn = { __index = {} }

function StandIn.__index:shape()
  return fields.merge(self.sizes)
end

function StandIn.__index:dtype()
  return self.type
end

function StandIn.__index:rank()
  return #self.sizes
end

function StandIn.__index:size(axis)
  return self.sizes[axis < 0 and #self.sizes + axis + 1 or axis + 1]
end

---@param shape integer[]
---@param dtype string
---@return table
local function stand_in(shape, dtype)
  -- Without its first item, tensor arithmetic would take it for an empty list.
  return setmetatable({ StandIn, sizes = fields.merge(shape), type = dtype }, StandIn)
end

---Of the tensors that a generator computes with, most are its indices and masks.
---@param shape integer[]
---@param dtype string
---@return table?
local function stand_in_for_floats(shape, dtype)
  return values.DTYPES[dtype].kind == "float" and stand_in(shape, dtype) or nil
end

---Attributes that the generator left out take the kernel's value or one of their `choices`.
---@param g opsh.Draw
---@param attrs any
---@return opsh.Attrs
local function complete_attrs(g, attrs)
  if attrs ~= nil and type(attrs) ~= "table" then
    error("it must return its attributes as a table by name", 0)
  end
  local forced, all = g.recipe.forced or {}, fields.merge(attrs)
  for _, attr in ipairs(g.setting.op.attrs) do
    local name = attr.name
    if forced[name] ~= nil or all[name] == nil and (attr.choices or g.setting.fixed.attrs[name] ~= nil) then
      all[name] = g:attr(name)
    end
  end
  return all
end

---@param g opsh.Draw
---@param make function
---@return opsh.Values
---@return opsh.Attrs
local function generate(g, make)
  -- A generator may also use the global random numbers.
  tensors.seed(g.recipe.seed .. g.style)
  math.randomseed(check.digest(g.recipe.seed))
  local inputs, attrs = make(g)
  if type(inputs) ~= "table" then
    error("it must return a table of inputs by name", 0)
  end
  inputs = fields.merge(inputs)
  for slot, pattern in pairs(g.setting.fixed.shapes) do
    if pattern == false then
      inputs[slot] = nil
    end
  end
  return inputs, complete_attrs(g, attrs)
end

---@param recipe opsh.Recipe
---@param setting table more fields of the draw's setting
---@param make? function in place of the generator
---@return opsh.Draw g
---@return boolean ok
---@return any inputs or the error
---@return opsh.Attrs attrs
function Space:attempt(recipe, setting, make)
  setting.op, setting.fixed, setting.ranges = self.op, self.fixed, self.ranges
  setting.most_elements = setting.most_elements or Space.MOST_ELEMENTS
  local g = draw.new(recipe, setting)
  -- Planning runs the generator thousands of times, and the time limit is on each.
  local outer = table.pack(process.doing "the generator")
  local ok, inputs, attrs = pcall(generate, g, make or self.op:get_rules().generate)
  process.doing(table.unpack(outer, 1, outer.n))
  return g, ok, inputs, attrs
end

---@param raised any
function Space:blame_generator(raised)
  error(("the generator of %s failed: %s"):format(self.op.name, source.text(raised)), 0)
end

---@param inputs table
---@return opsh.Shapes?
local function shapes_of(inputs)
  local found = {}
  for slot, input in pairs(inputs) do
    if getmetatable(input) == StandIn then
      found[slot] = input.sizes
    elseif tensors.is_tensor(input) then
      found[slot] = input:shape()
    else
      found[slot] = {}
    end
  end
  return found
end

---@param sketch opsh.Sketch with the shapes of its inputs
---@param extra? opsh.Domain
function Space:complete(sketch, extra)
  local op = self.op
  local ok, outputs = pcall(op.infer, op, sketch.shapes, sketch.attrs)
  if not ok then
    local is_typed, why = pcall(require("opsh.core.op").infer, op.handle, sketch.shapes, sketch.attrs)
    if not is_typed and not op.folder then
      error(("the generator of %s drew an invalid case: %s"):format(op.name, why), 0)
    elseif not errors.is(outputs) then
      error(outputs, 0)
    end
    sketch.refusal = outputs.message --[[@as string]]
    outputs = {}
  end
  sketch.shapes, sketch.attrs = fields.merge(sketch.shapes, outputs), op:with_defaults(sketch.attrs)
  for i = 1, #self.domains + (extra and 1 or 0) do
    local misfits = domain.misfits(op, self.domains[i] or extra, sketch.shapes, sketch.attrs)
    table.move(misfits, 1, #misfits, #sketch.misfits + 1, sketch.misfits)
  end
  sketch.elements, sketch.terms, sketch.cost = costs.estimate(sketch, self.ranges, self.rates)
end

local STAND_INS = { stand_in, stand_in_for_floats }

---@param recipe opsh.Recipe
---@param most_elements? number that it may allocate
---@param extra? opsh.Domain one more to lie in
---@return opsh.Sketch? nil if it would take more
function Space:sketch(recipe, most_elements, extra)
  local level = self.level or 1
  local g, ok, inputs, attrs = self:attempt(recipe, { stand_in = STAND_INS[level], most_elements = most_elements })
  if not ok and inputs == draw.TOO_LARGE then
    return nil
  elseif not ok and STAND_INS[level] then
    self.level = level + 1
    return self:sketch(recipe, most_elements, extra)
  elseif not ok then
    self:blame_generator(inputs)
  end
  local complete = fields.merge(recipe, { draws = {} })
  for _, drawn in ipairs(g.drawn) do
    complete.draws[drawn.key] = drawn.value
  end
  local sketch = { recipe = complete, drawn = g.drawn, tensor_count = #g.tensors, attrs = attrs, misfits = {} }
  sketch.shapes, sketch.options = shapes_of(inputs), {}
  for slot, input in pairs(inputs) do
    sketch.options[slot] = g.options[input]
  end
  for _, options in pairs(g.options) do
    local is_float = values.DTYPES[options.dtype or g.dtype].kind == "float"
    sketch.has_patterns = sketch.has_patterns or options.special and true or not is_float
  end
  self:complete(sketch, extra)
  return sketch
end

---What the generator draws. The first call finds out.
---@return opsh.Survey
function Space:survey()
  self.surveyed = self.surveyed or require("opsh.search.survey").take(self)
  return self.surveyed
end

---@param a opsh.TensorOptions
---@param b opsh.ValueRule
---@return opsh.TensorOptions
local function intersection(a, b)
  local low, high = math.max(a.min or -math.huge, b.min or -math.huge), math.min(a.max or math.huge, b.max or math.huge)
  if low > high then
    -- The kernel will decline these values, and the sweep will say so.
    return {}
  end
  return { min = low > -math.huge and low or nil, max = high < math.huge and high or nil, special = b.special }
end

---@param dtype string
---@param drawn opsh.Tensor
---@param options opsh.TensorOptions
---@return boolean whether the dtype is narrower than the tensor's, and has values in the range that was asked for
local function is_narrowing(dtype, drawn, options)
  local info = values.DTYPES[dtype]
  local low, high = info.min or -info.largest, info.max or info.largest
  local has_values = (options.min or low) <= high and (options.max or high) >= low
  return has_values and info.size < values.DTYPES[drawn:dtype()].size
end

---Draws again each input that the kernel stores in a narrower dtype, so that it meets that dtype's own range.
---@param g opsh.Draw
---@param inputs opsh.Values
function Space:narrow(g, inputs)
  for _, slot in ipairs(g.setting.reuse and {} or self.op.inputs) do
    local buffer, drawn, recipe = self.domains[1].buffers[slot.name], inputs[slot.name], g.recipe
    local number, options = buffer and buffer.dtype and fields.index_of(g.tensors, drawn), g.options[drawn]
    if number and options and is_narrowing(buffer.dtype, drawn, options) then
      local seed = ("%s %d %d narrow %s"):format(recipe.seed, g.style, number, recipe.varied == number)
      local filling = { random = tensors.random(seed), style = g.style, special = recipe.special }
      local narrow = fill.tensor(filling, drawn:shape(), buffer.dtype, options)
      local input = require("opsh.contract.storage").convert(narrow, drawn:dtype())
      inputs[slot.name], g.tensors[number], g.options[input] = input, input, options
    end
  end
end

---@param g opsh.Draw
---@param inputs opsh.Values
---@param rules table<string, opsh.ValueRule>
local function confine_to(g, inputs, rules)
  for _, slot in ipairs(next(rules) and g.setting.op.inputs or {}) do
    local rule, input = rules[slot.name], inputs[slot.name]
    if rule and tensors.is_tensor(input) then
      local options = intersection(g.options[input] or {}, rule)
      inputs[slot.name] = values.with_lod_of(fill.confine(g.random, input, options), input)
      g.options[inputs[slot.name]] = options
    end
  end
end

---Brings the values of the inputs into the ranges that the operator and the kernels take.
---@param g opsh.Draw
---@param inputs opsh.Values
function Space:confine(g, inputs)
  local rules = self.op:get_rules()
  confine_to(g, inputs, not rules.is_declared and rules.values or {})
  for _, own in ipairs(self.domains) do
    confine_to(g, inputs, own.values)
  end
end

---Draws the inputs that the kernel takes in a block format as bytes, so that every code and scale occurs.
---@param g opsh.Draw
---@param inputs opsh.Values
function Space:pack(g, inputs)
  for number, slot in ipairs(self.op.inputs) do
    local format, input = self.domains[1].formats[slot.name], inputs[slot.name]
    if format and tensors.is_tensor(input) and input:rank() > 0 and input:size(-1) % format.block == 0 then
      local recipe = g.recipe
      local random = tensors.random(("%s %d packed %s"):format(recipe.seed, number, recipe.varied == number))
      inputs[slot.name] = format.draw(random, input:shape(), recipe.style < floats.INTEGERS and recipe.style or 1)
    end
  end
end

---@param recipe opsh.Recipe
---@param setting? table more fields of the draw's setting
---@param make? function in place of the generator
---@return opsh.Values? inputs nil if they would be too large
---@return opsh.Attrs attrs
---@return opsh.Draw g
function Space:realize(recipe, setting, make)
  local g, ok, inputs, attrs = self:attempt(recipe, setting or {}, make)
  if not ok and inputs ~= draw.TOO_LARGE then
    self:blame_generator(inputs)
  elseif ok then
    self:narrow(g, inputs)
    self:confine(g, inputs)
    self:pack(g, inputs)
  end
  return ok and inputs or nil, attrs, g
end

return Space
