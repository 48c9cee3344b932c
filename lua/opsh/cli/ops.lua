-- `opsh ops`: lists the operators.

local problem = require "opsh.problem"

local ops = {}

---@param words string[]
---@return integer status
function ops.main(words)
  if words[1] then
    problem.raise "ops takes no argument; to describe one operator: opsh help NAME"
  end
  require("opsh.help").list_operators()
  return 0
end

return ops
