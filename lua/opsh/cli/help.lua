-- `opsh help [TOPIC]`: what `help` shows at the prompt.

local problem = require "opsh.problem"

local help = {}

---@param words string[]
---@return integer status
function help.main(words)
  if words[2] then
    problem.raise "help takes one topic: opsh help softmax"
  end
  local ok, raised = pcall(require("opsh.help").help, table.unpack(words))
  if not ok then
    -- The topic was typed in no file, so the error has no place.
    problem.raise("%s", (tostring(raised):gsub("^%?:0: ", "")))
  end
  return 0
end

return help
