-- Finds the declaration of precision under which a failed result would have passed. It changes no verdict.

local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local hints = {}

---Each declaration costs another run of the reference, which larger calls are spared.
local MOST_ELEMENTS = 1 << 18
local HALVES = { "float16", "bfloat16" }

---@alias opsh.Declaration { text: string, fields: table }

---@param list opsh.Declaration[] added to
---@param field string
---@param dtype string
local function add_dtype(list, field, dtype)
  table.insert(list, { text = ('%s = "%s"'):format(field, dtype), fields = { [field] = dtype } })
end

---@param list opsh.Declaration[] added to
---@param names string[]
---@param target string
local function add_rounds(list, names, target)
  local rounds, texts = {}, {}
  for i, name in ipairs(names) do
    rounds[name], texts[i] = target, ('%s = "%s"'):format(name, target)
  end
  table.insert(list, { text = ("rounds = { %s }"):format(table.concat(texts, ", ")), fields = { rounds = rounds } })
end

---Beside a packed input, the other is often quantized on the way in.
---@param list opsh.Declaration[] added to
---@param call opsh.Call
local function add_roundings(list, call)
  local wide = {}
  for _, name in ipairs(fields.sorted_keys(call.inputs)) do
    local input = call.inputs[name]
    if values.is_float(input) and values.DTYPES[input:dtype()].size > 2 and not (call.packed and call.packed[name]) then
      table.insert(wide, name)
    end
  end
  for _, target in ipairs(call.packed and { "float16", "bfloat16", "q8_0", "q8_K" } or HALVES) do
    for _, name in ipairs(wide) do
      add_rounds(list, { name }, target)
    end
    if #wide > 2 then
      add_rounds(list, { wide[1], wide[2] }, target)
    end
    if #wide > 1 then
      add_rounds(list, wide, target)
    end
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Declaration[] those that allow least first
local function declarations(kernel, call)
  local list, is_half = {}, fields.index_of(HALVES, call.dtype)
  if not kernel.rounds then
    add_roundings(list, call)
  end
  if is_half and not (kernel.accumulator or kernel.compute) then
    add_dtype(list, "accumulator", call.dtype)
  end
  if not kernel.normwise then
    table.insert(list, { text = "normwise = true", fields = { normwise = true } })
  end
  for _, dtype in ipairs(is_half and { call.dtype } or { "float32", "float16", "bfloat16" }) do
    if dtype ~= kernel.compute and (dtype ~= "float32" or call.dtype == "float64") then
      add_dtype(list, "compute", dtype)
    end
  end
  return list
end

---@param verdict opsh.Verdict a failure on values; gains a line
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param outputs opsh.Values
---@param consult fun(call: opsh.Call, kernel: opsh.Kernel): opsh.Oracle?
function hints.add(verdict, kernel, call, outputs, consult)
  if not (kernel.run and call.dtype) or values.count_elements(call.inputs) > MOST_ELEMENTS then
    return
  end
  for _, declaration in ipairs(declarations(kernel, call)) do
    local ok, oracle = pcall(consult, call, fields.merge(kernel, declaration.fields))
    local found = ok and oracle and not oracle.raised and compare.outputs(call, outputs, oracle.expectations)
    if found and found.status == "passed" and #verdicts.unproven(found) == 0 and (found.unjudged or 0) == 0 then
      local line = "This case would pass with `%s` on the kernel. Declare that only if it is meant to compute so."
      table.insert(verdict.lines, line:format(declaration.text))
      return
    end
  end
end

return hints
