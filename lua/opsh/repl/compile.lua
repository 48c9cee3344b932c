-- Turns what was typed into a function: an expression if it is one, and else statements.

local compile = {}

local CHUNK_NAME = "=stdin"
---A variable to be closed rules out a tail call, which would leave an error without the typed line's place.
local RETURN = "local _closed <close> = nil; return "

---Makes its caller's locals global, or they would be gone by the next line.
local function keep_locals()
  for index = 1, math.maxinteger do
    local name, value = debug.getlocal(2, index)
    if not name then
      return
    elseif not name:find "^%(" then
      rawset(_G, name, value)
    end
  end
end

---@param text string
---@param plain function
---@return function
local function keeping_locals(text, plain)
  -- Nothing can follow a `return`; then the locals are not kept.
  local chunk = text:find "%f[%w]local%s" and load(text .. ";(...)()", CHUNK_NAME, "t")
  return chunk and function()
    return chunk(keep_locals)
  end or plain
end

---@param text string whole lines
---@param first_line integer the number that messages give the first of them
---@return function? chunk
---@return string? message
---@return boolean? is_incomplete whether more lines could mend it
function compile.chunk(text, first_line)
  local padding = ("\n"):rep(first_line - 1)
  local expression, expression_error = load(padding .. RETURN .. text, CHUNK_NAME, "t")
  if expression then
    return expression
  end
  local statements, statement_error = load(padding .. text, CHUNK_NAME, "t")
  if statements then
    return keeping_locals(padding .. text, statements)
  end
  ---@cast expression_error string
  ---@cast statement_error string
  local is_expression = statement_error:find ": syntax error near" or not text:find "^%s*[%a_]"
  local is_incomplete = (expression_error:find "<eof>$" or statement_error:find "<eof>$") ~= nil
  return nil, is_expression and expression_error or statement_error, is_incomplete
end

return compile
