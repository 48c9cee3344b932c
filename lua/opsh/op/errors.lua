-- Operators' errors: tables with `kind`, `op` and `message`.

local Error = require("opsh.core.op").Error
local fields = require "opsh.fields"

local errors = {}

errors.KINDS = { "InvalidArgument", "NotFound", "OutOfRange", "Unimplemented", "ResourceExhausted" }

---@class opsh.OpError
---@field kind string
---@field op? string
---@field message string

---@param value any
---@return boolean
function errors.is(value)
  return getmetatable(value) == Error
end

---@param kind string
---@param op? string
---@param message string
function errors.raise(kind, op, message)
  error(setmetatable({ kind = kind, op = op, message = message }, Error), 0)
end

---How a kernel, a reference or a shape rule refuses its input.
---@param kind string
---@param message string
function errors.fail(kind, message)
  fields.check_word(kind, errors.KINDS, "error kind")
  if type(message) ~= "string" then
    error("fail takes a kind and a message", 2)
  end
  errors.raise(kind, nil, message)
end

---@param op string
---@param ok boolean
---@param ... any
---@return any ...
local function name_or_return(op, ok, ...)
  if ok then
    return ...
  end
  local raised = ...
  if errors.is(raised) then
    raised.op = raised.op or op
  end
  error(raised, 0)
end

---Calls a user's function, and names the operator in whatever it `fail`s with.
---@param op string
---@param user_function function
---@param ... any
---@return any ...
function errors.within(op, user_function, ...)
  return name_or_return(op, pcall(user_function, ...))
end

return errors
