-- Returns the `try` of the targets that are tensor files: a refusal is one line that starts with the path, whatever
-- loads is sound and survives a round trip, and a member is as it is listed.

local formats = require "opsh.formats"

local function check_round_trip(t, path)
  local copy = path .. ".copy.safetensors"
  formats.save(copy, { only = t })
  local again = formats.load(copy, "only")
  assert(t:bytes() == again:bytes() and t:dtype() == again:dtype(), "a round trip changed the tensor")
  assert(table.concat(t:shape(), ",") == table.concat(again:shape(), ","), "a round trip changed the shape")
end

local function check_refusal(message, path)
  assert(message:sub(1, #path + 2) == path .. ": ", message)
  -- These mark an accident in the reader, or an allocation that the file's size did not justify.
  for _, pattern in ipairs { "%.lua:%d", "%]:%d+:", "\n", "bad argument", "enough memory" } do
    assert(not message:find(pattern), message)
  end
  return message
end

local function check_member(path, name, listed, whole)
  local ok, t = pcall(formats.load, path, name)
  if not ok then
    assert(not (whole and rawget(whole, name)), "a member loads only with the others")
    return check_refusal(t, path)
  end
  assert(not listed.unreadable and t:dtype() == (listed.dtype or "float64"), "a member is listed with another dtype")
  assert(table.concat(t:shape(), ",") == table.concat(listed.shape, ","), "a member is listed with another shape")
  assert(not whole or whole[name]:bytes() == t:bytes(), "a member differs when it is loaded alone")
  check_round_trip(t, path)
end

return function(_, path)
  local loads, value = pcall(formats.load, path)
  local lists, members = pcall(formats.list, path)
  if lists then
    for name, listed in pairs(members) do
      check_member(path, name, listed, loads and value)
    end
  else
    check_refusal(members, path)
    if loads then
      check_round_trip(value, path)
    end
  end
  if not loads then
    return check_refusal(value, path)
  end
end
