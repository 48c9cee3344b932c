-- Returns the `try` of the targets that are tensor files: a refusal is one line that starts with the path, and
-- whatever loads is sound and survives a round trip.

local formats = require "opsh.formats"

local function check_loaded(value, path)
  local tensors = type(value) == "table" and value or { only = value }
  local copy = path .. ".copy.safetensors"
  formats.save(copy, tensors)
  for name, again in pairs(formats.load(copy)) do
    local t = tensors[name]
    assert(t:bytes() == again:bytes() and t:dtype() == again:dtype(), "a round trip changed the tensor")
    assert(table.concat(t:shape(), ",") == table.concat(again:shape(), ","), "a round trip changed the shape")
  end
end

return function(_, path)
  local ok, result = pcall(formats.load, path)
  if ok then
    return check_loaded(result, path)
  end
  assert(result:sub(1, #path + 2) == path .. ": ", result)
  -- These mark an accident in the reader, or an allocation that the file's size did not justify.
  assert(not (result:find "%.lua:%d" or result:find "\n" or result:find "bad argument" or result:find "memory"), result)
  return result
end
