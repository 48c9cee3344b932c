local cli = {}

---@param words string[]
---@return integer status
function cli.main(words)
  for name, value in pairs(require "opsh") do
    _G[name] = value
  end
  _G.ops = require("opsh.op.registry").ops
  _G.arg = table.move(words, 2, #words, 0, {})
  assert(words[1] == "-e" and load(words[2]) or loadfile(words[2]))()
  return 0
end

return cli
