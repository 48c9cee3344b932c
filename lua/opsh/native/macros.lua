-- The macros of a unit, from the #define lines that the preprocessor leaves in its output.

local macros = {}

---@param text string
---@param piece string
---@return integer stop of its last occurrence, or 0
local function find_last(text, piece)
  local last, _, stop = 0, text:find(piece, 1, true)
  while stop do
    last, _, stop = stop, text:find(piece, stop, true)
  end
  return last
end

---@param unit opsh.Unit
---@param name string
---@return string? body of the macro at the end of the unit, unless it has parameters or stands for itself
function macros.body(unit, name)
  local defined = find_last(unit.text, "\n#define " .. name .. " ")
  local body = defined > find_last(unit.text, "\n#undef " .. name .. "\n") and unit.text:match("^[^\n]*", defined + 1)
  return body and body ~= name and body or nil
end

---Most macros are a literal, which needs no compiler.
---@param body string
---@return number?
function macros.literal(body)
  local bare = body:match "^%((.*)%)$" or body
  local integer = bare:match "^(%-?[1-9]%d*)[lL]*$" or bare:match "^(0[xX]%x+)[uUlL]*$" or bare:match "^(0)[uUlL]*$"
  if integer then
    return math.tointeger(tonumber(integer))
  end
  local real, suffix = bare:match "^(%-?[%d.][%d.eE+-]*)([fF]?)$"
  local value = real and real:find "[.eE]" and tonumber(real) or nil
  return value and suffix ~= "" and (("f"):unpack(("f"):pack(value))) or value
end

return macros
