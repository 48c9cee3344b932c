-- What a sweep of an operator draws, for `help`. Only running the generator can tell, so this describes a sample.

local Space = require "opsh.search.space"
local domain = require "opsh.op.domain"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local steer = require "opsh.search.steer"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local workers = require "opsh.sandbox.worker"
local write = require "opsh.spec.write"

local drawn = {}

local SAMPLES, SCALES = 600, { "small", "least", "mixed" }
local MOST_VALUES, SHOWN_CASES = 8, 3
---Of the inputs and outputs of a case whose values are shown.
local LEAST_ELEMENTS, MOST_ELEMENTS = 8, 48

---@param value any an attribute's
---@return string without spaces, so that no line breaks inside it
local function attr_text(value)
  return type(value) == "table" and write.literal(value):gsub(" ", "") or write.literal(value)
end

---@param op opsh.Operator
---@return opsh.Space
local function space_of(op)
  local dtype = fields.index_of(op.dtypes, "float32") and "float32" or op.dtypes[1]
  return Space.new(op, dtype, { domain.of(op, assert(registry.kernel(op, "reference"))) })
end

---@param space opsh.Space
---@return opsh.Sketch[] those that the shape rule takes
---@return string? refusal of one of the others
local function sample(space)
  local sketches, refusal = {}, nil
  for i = 1, SAMPLES do
    local sketch = steer.grant(space, { seed = "help " .. i, scale = SCALES[(i - 1) % #SCALES + 1] })
    sketches[#sketches + 1] = steer.fits(sketch) and sketch or nil
    refusal = refusal or sketch and sketch.refusal
  end
  return sketches, refusal
end

---@param sketches opsh.Sketch[]
---@param name string an input
---@return string
local function describe_input(sketches, name)
  local low, high, least, given, is_empty = math.maxinteger, 0, {}, 0, false
  for _, sketch in ipairs(sketches) do
    local shape = sketch.shapes[name]
    if shape then
      low, high, given = math.min(low, #shape), math.max(high, #shape), given + 1
      for axis, size in ipairs(shape) do
        least[axis], is_empty = math.min(least[axis] or size, size), is_empty or size == 0
      end
    end
  end
  if given == 0 then
    return "never given"
  end
  local sizes = low == high and "least sizes " .. values.shape_text(least) or ("ranks %d to %d"):format(low, high)
  return sizes .. (is_empty and "; may be empty" or "; never empty") .. (given < #sketches and "; may be absent" or "")
end

---@param special boolean|number[]|nil
---@param found table<string, boolean> gains their names
local function add_specials(special, found)
  local listed = type(special) == "table" and special or special and { 0 / 0, math.huge, -math.huge } or {}
  for _, value in ipairs(listed) do
    if not (math.abs(value) < math.huge) then
      found[value ~= value and "NaN" or value > 0 and "inf" or "-inf"] = true
    end
  end
end

---@param sketches opsh.Sketch[]
---@param name string an input
---@return string the limits that all its values keep, and the special values that some have
local function describe_values(sketches, name)
  local first, limits, specials, parts = nil, { min = "at least", max = "at most" }, {}, { "" }
  for _, sketch in ipairs(sketches) do
    local options = sketch.options[name]
    first = first or options
    for limit in pairs(options and limits or {}) do
      limits[limit] = not options.map and options[limit] and options[limit] == first[limit] and limits[limit] or nil
    end
    add_specials(options and options.special, specials)
  end
  for _, limit in ipairs(first and { "min", "max" } or {}) do
    parts[#parts + 1] = limits[limit] and ("%s %g"):format(limits[limit], first[limit])
  end
  parts[#parts + 1] = next(specials) and "may hold " .. table.concat(fields.sorted_keys(specials), ", ")
  return table.concat(parts, "; ")
end

---@param a any
---@param b any another value of the same attribute
---@return boolean
local function precedes(a, b)
  if type(a) == "number" and type(b) == "number" then
    return a < b
  end
  return attr_text(a) < attr_text(b)
end

---@param sketches opsh.Sketch[]
---@param name string an attribute
---@return string
local function describe_attr(sketches, name)
  local seen, list = {}, {}
  for _, sketch in ipairs(sketches) do
    local text = attr_text(sketch.attrs[name])
    if not seen[text] then
      seen[text], list[#list + 1] = true, sketch.attrs[name]
    end
  end
  local texts = table.move(list, 1, MOST_VALUES, 1, {})
  table.sort(texts, precedes)
  for i, value in ipairs(texts) do
    texts[i] = attr_text(value)
  end
  return table.concat(texts, ", ") .. (#list > MOST_VALUES and " and others" or "")
end

---@param op opsh.Operator
---@param sketch opsh.Sketch
---@return string
local function describe_case(op, sketch)
  local parts = {}
  for _, name in ipairs(fields.names(op.inputs)) do
    parts[#parts + 1] = sketch.shapes[name] and name .. " " .. values.shape_text(sketch.shapes[name])
  end
  for _, name in ipairs(fields.names(op.attrs)) do
    table.insert(parts, name .. "=" .. attr_text(sketch.attrs[name]))
  end
  return table.concat(parts, ", ")
end

---@param space opsh.Space
---@param sketches opsh.Sketch[]
---@param rows opsh.Described[] gains the inputs of one small case
local function add_values(space, sketches, rows)
  for _, sketch in ipairs(sketches) do
    if sketch.elements >= LEAST_ELEMENTS and sketch.elements <= MOST_ELEMENTS then
      local inputs = space:realize(sketch.recipe) or {}
      for i, name in ipairs(fields.sorted_keys(inputs)) do
        local text = tensors.is_tensor(inputs[name]) and write.elements(inputs[name]) or tostring(inputs[name])
        table.insert(rows, { name = i == 1 and "values" or "", text = name .. " = " .. text })
      end
      return
    end
  end
end

---@param op opsh.Operator
---@return opsh.Described[]
local function describe_sample(op)
  local space, rows = space_of(op), {}
  local sketches, refusal = sample(space)
  if not sketches[1] then
    return { { name = "nothing", text = refusal or "every case is too large" } }
  end
  for _, name in ipairs(fields.names(op.inputs)) do
    table.insert(rows, { name = name, text = describe_input(sketches, name) .. describe_values(sketches, name) })
  end
  for _, name in ipairs(fields.names(op.attrs)) do
    table.insert(rows, { name = name, text = describe_attr(sketches, name) })
  end
  for i = 1, math.min(SHOWN_CASES, #sketches) do
    local sketch = sketches[math.min(1 + (i - 1) * #SCALES, #sketches)]
    table.insert(rows, { name = i == 1 and "such as" or "", text = describe_case(op, sketch) })
  end
  add_values(space, op.is_stock and {} or sketches, rows)
  rows[#rows + 1] = refusal and { name = "refused", text = "some cases, by the shape rule: " .. refusal }
  return rows
end

---Runs in a process of its own, since drawing restarts the random numbers.
---@param op opsh.Operator one that is defined in Lua and has a generator
---@return opsh.Described[]
function drawn.describe(op)
  local rows = workers.isolate(function()
    local ok, result = pcall(describe_sample, op)
    return ok and result or { { name = "nothing", text = source.text(result) } }
  end, workers.time_limit)
  return rows or { { name = "nothing", text = "the generator crashed or hung" } }
end

return drawn
