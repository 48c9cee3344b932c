-- Whole sweeps of sound C kernels, as users run them. No peer has a sweep.
local group = ...
local case = group "sweeps"

local shell = require "opsh.shell"

local SPEC = debug.getinfo(1, "S").source:match "^@(.*/)" .. "../../../lua/test/stock/kernels.lua"

for _, name in ipairs { "softmax", "layer_norm", "cross_entropy", "attention", "rope" } do
  local command = ('"$OPSH" %s --filter %s/sweep >/dev/null'):format(shell.quote(SPEC), name)
  case(name) {
    opsh = ("assert(os.execute(%q))"):format(command),
    tolerance = false,
    budget = 10,
  }
end
