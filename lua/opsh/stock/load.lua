-- Defines a stock operator, when the registry is first asked for it.

local define = require "opsh.op.define"
local stock = require "opsh.stock"

local load = {}

---@param name string
function load.define(name)
  define.operator(name)(require("opsh.stock." .. stock.family_of[name])[name])
end

return load
