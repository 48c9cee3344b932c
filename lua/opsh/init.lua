-- The public names: globals in specs, scripts and the REPL, and fields of `require "opsh"`.

return {
  clock = require("opsh.core.system").clock,
}
