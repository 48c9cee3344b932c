-- An input that the reference does not read may hold anything, as C does in a GEMM with beta = 0. So it gets NaN.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local unread = {}

---@param call opsh.Call
---@return table<string, boolean>? the slots that the reference looked at; nil if that cannot be told
local function find_read(call)
  local read, slots = {}, values.map_all(call.inputs, values.widen)
  for name, planned in pairs(call.outputs) do
    slots[name] = tensors.zeros(planned:shape(), values.is_float(planned) and "float64" or planned:dtype())
  end
  local watched = setmetatable({}, {
    __index = function(_, name)
      read[name] = true
      return slots[name]
    end,
    __pairs = error,
  })
  local ok = pcall(call.op.rules.reference, watched, call.op:with_defaults(call.attrs))
  return ok and read or nil
end

---@param call opsh.Call of an operator whose reference is in Lua
---@param own opsh.Domain the kernel's
---@return opsh.Values? spoilt inputs in place of those; nil if it reads them all
function unread.spoil(call, own)
  local read, spoilt = next(call.inputs, (next(call.inputs))) and find_read(call), {}
  for name, input in pairs(read and next(read) and call.inputs or {}) do
    local takes_nan = (own.values[name] or {}).special ~= false and not own.formats[name]
    if read and not read[name] and values.is_float(input) and takes_nan then
      spoilt[name] = values.with_lod_of(tensors.full(input:shape(), 0 / 0, input:dtype()), input)
    end
  end
  return next(spoilt) and spoilt or nil
end

return unread
