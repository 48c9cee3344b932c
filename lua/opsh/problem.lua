-- A problem is something that stops a whole command: wrong usage, a spec that does not load, an unusable file.
-- The command line prints its message, with no traceback, and exits with 2.

local problem = {}

local Problem = {
  __tostring = function(self)
    return self.message
  end,
}

---@param format string
---@param ... any
function problem.raise(format, ...)
  error(setmetatable({ message = format:format(...) }, Problem), 0)
end

---@param value any
---@return boolean
function problem.is(value)
  return getmetatable(value) == Problem
end

return problem
