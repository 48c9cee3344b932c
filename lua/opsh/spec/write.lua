-- Writes a case as text to paste into a spec. Large inputs go to a file, which the case loads.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local write = {}

local MOST_ELEMENTS, WIDTH = 160, 104
local WORDS = {
  nan = "0/0",
  ["-nan"] = "0/0",
  inf = "1/0",
  ["-inf"] = "-1/0",
  ["-0"] = "-0.0",
  ["-9223372036854775808"] = "math.mininteger",
}

---@param value any
---@return string
local function literal(value)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  elseif math.type(value) == "float" then
    local text = tensors.element_text(tensors.full({}, value), 0)
    return WORDS[text] or text
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local items = {}
  for i, item in ipairs(value) do
    items[i] = literal(item)
  end
  for _, key in ipairs(#items == 0 and fields.sorted_keys(value) or {}) do
    table.insert(items, ("%s = %s"):format(key, literal(value[key])))
  end
  return #items > 0 and "{ " .. table.concat(items, ", ") .. " }" or "{}"
end

write.literal = literal

---@param leaf opsh.Tensor
---@return string
function write.elements(leaf)
  local items = {}
  for i = 1, leaf:numel() do
    local text = tensors.element_text(leaf, i - 1)
    items[i] = leaf:dtype() == "uint64" and #text > 18 and literal(text) or WORDS[text] or text
  end
  for axis = leaf:numel() > 0 and leaf:rank() - 1 or -1, 0, -1 do
    local rows, size = {}, leaf:size(axis)
    for first = 1, #items, size do
      rows[#rows + 1] = "{ " .. table.concat(items, ", ", first, first + size - 1) .. " }"
    end
    items = rows
  end
  return items[1] or "{}"
end

---@param leaf opsh.Tensor
---@return opsh.Tensor
local function without_lod(leaf)
  return tensors.from_bytes(leaf:bytes(), leaf:dtype(), leaf:shape())
end

---@param leaf opsh.Tensor
---@return string? nil if text cannot give the same bits, as with a NaN's payload
local function constructor(leaf)
  if leaf:numel() == 0 then
    return ("zeros(%s, %q)"):format(literal(leaf:shape()), leaf:dtype())
  end
  local text = ("tensor(%s, %q)"):format(write.elements(leaf), leaf:dtype())
  local chunk = assert(load("return " .. text, "", "t", { tensor = require("opsh.tensor").tensor, math = math }))
  return check.same_bits(chunk(), without_lod(leaf)) and text or nil
end

---@param inputs opsh.Values
---@param express fun(leaf: opsh.Tensor, name: string): string?
---@return string[]? one `slot = ...,` for each
local function slot_lines(inputs, express)
  local lines = {}
  for i, slot in ipairs(fields.sorted_keys(inputs)) do
    local items, is_array = {}, tensors.is_array(inputs[slot])
    for position, leaf in ipairs(values.leaves(inputs[slot])) do
      local text = express(leaf, is_array and slot .. position or slot)
      if not text then
        return nil
      end
      items[position] = leaf:lengths() and ("%s:with_lengths %s"):format(text, literal(leaf:lengths())) or text
    end
    local key = slot:find "^[%a_][%w_]*$" and slot or ("[%s]"):format(literal(slot))
    lines[i] = ("%s = %s,"):format(key, is_array and "array { " .. table.concat(items, ", ") .. " }" or items[1])
  end
  return lines
end

---@param inputs opsh.Values
---@return string[]
local function saved_slot_lines(inputs)
  local members, identity = {}, {}
  slot_lines(inputs, function(leaf, name)
    members[name], identity[#identity + 1] = without_lod(leaf), name .. values.describe(leaf) .. check.digest(leaf)
    return ""
  end)
  local path = ("%s/%016x.safetensors"):format(
    require("opsh.cache").folder "failures",
    check.digest(table.concat(identity))
  )
  require("opsh.formats").save(path, members)
  return assert(slot_lines(inputs, function(_, name)
    return ("tensor.load(%s)[%s]"):format(literal(path), literal(name))
  end))
end

---Breaks a long line of numbers after commas.
---@param line string
---@param lines string[] added to
local function add_wrapped(line, lines)
  local margin = "    "
  while #line > WIDTH and not line:find "tensor.load" and line:sub(1, WIDTH):find ", " do
    local head = line:sub(1, WIDTH):match "^(.*,) "
    lines[#lines + 1], line, margin = margin .. head, line:sub(#head + 2), "      "
  end
  lines[#lines + 1] = margin .. line
end

---@param kind string
---@param call { op: opsh.Operator, inputs: opsh.Values, attrs: opsh.Attrs }
---@param extra table<string, any> more fields of the case
---@return string[] lines
function write.case(kind, call, extra)
  local lines = { ("spec %q"):format(call.op.name), ('%s "found by a sweep" {'):format(kind), "  inputs = {" }
  local inline = values.count_elements(call.inputs) <= MOST_ELEMENTS and slot_lines(call.inputs, constructor)
  for _, line in ipairs(inline or saved_slot_lines(call.inputs)) do
    add_wrapped(line, lines)
  end
  lines[#lines + 1] = "  },"
  local attrs = {}
  for i, name in ipairs(fields.sorted_keys(call.attrs)) do
    attrs[i] = ("%s = %s"):format(name, literal(call.attrs[name]))
  end
  lines[#lines + 1] = #attrs > 0 and ("  attrs = { %s },"):format(table.concat(attrs, ", ")) or nil
  for _, name in ipairs(fields.sorted_keys(extra)) do
    lines[#lines + 1] = ("  %s = %s,"):format(name, literal(extra[name]))
  end
  lines[#lines + 1] = "}"
  return lines
end

return write
