-- The public names: globals in specs, scripts and the REPL, and fields of `require "opsh"`.

local opsh = {
  clock = require("opsh.core.system").clock,
}

for name, value in pairs(require "opsh.tensor") do
  opsh[name] = value
end

return opsh
