-- The public names: globals in specs, scripts and the REPL, and fields of `require "opsh"`.

---Stands for a module's function, and loads the module only if it is called, which keeps start-up quick.
---@param module string
---@param name string
---@return function
local function deferred(module, name)
  return function(...)
    return require(module)[name](...)
  end
end

require("opsh.op.operator").call_guarded = deferred("opsh.contract.direct", "call")
require("opsh.op.registry").stock_source =
  { names = require("opsh.stock").family_of, define = deferred("opsh.stock.load", "define") }

local opsh = {
  clock = require("opsh.core.system").clock,
  ops = require("opsh.op.registry").ops,
  fail = require("opsh.op.errors").fail,
  allclose = deferred("opsh.check.allclose", "allclose"),
  gradcheck = deferred("opsh.check.gradcheck", "gradcheck"),
  help = deferred("opsh.help", "help"),
  timeit = deferred("opsh.repl.timeit", "timeit"),
  heatmap = deferred("opsh.repl.heatmap", "heatmap"),
  diff = deferred("opsh.repl.diff", "diff"),
  kernel = deferred("opsh.op.kernel", "declare"),
  operator = deferred("opsh.op.define", "operator"),
  format = require("opsh.blocks").declare,
  formats = require("opsh.blocks").formats,
  scratch = require("opsh.core.guard").scratch,
  python = { load = deferred("opsh.python", "load") },
  native = { load = deferred("opsh.native", "load") },
}

for _, word in ipairs { "spec", "forward", "gradient", "raises", "infers", "golden", "sweep", "timing", "test" } do
  opsh[word] = deferred("opsh.spec.declare", word)
end

for name, value in pairs(require "opsh.tensor") do
  opsh[name] = value
end

return opsh
