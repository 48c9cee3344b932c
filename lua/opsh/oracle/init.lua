-- What the reference says of a call: the outputs and their tolerances, or the error.

local core = require "opsh.core.op"
local errors = require "opsh.op.errors"

local oracles = {}

---@class opsh.Oracle
---@field raised? opsh.OpError
---@field outputs opsh.Values in the call's dtypes
---@field expectations table<string, opsh.Expectation>
---@field derived? opsh.Derived for a user's operator

local BITS = { rule = "bits" }

---@param call opsh.Call
---@return opsh.Oracle
local function of_builtin(call)
  local outputs, bound = core.run(call.op.handle, "reference", call.inputs, call.attrs), call.op:get_rules().bound
  local tolerances, expectations = bound and bound(call, outputs) or {}, {}
  for name, value in pairs(outputs) do
    expectations[name] = { value = value, tolerance = tolerances[name] or BITS, origin = "the reference" }
  end
  return { outputs = outputs, expectations = expectations }
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Oracle
local function of_users(call, kernel)
  local derive = require "opsh.oracle.derive"
  local derived = derive.reference(call, derive.precision(call, kernel))
  local outputs, expectations = require("opsh.op.user").narrow(call, derived.expected), {}
  for name, output in pairs(outputs) do
    local bound = derived.bounds and derived.bounds[name]
    local value = bound and derived.expected[name] or output
    local tolerance = { bound = bound, derived = derived }
    expectations[name] = { value = value, like = output, tolerance = tolerance, origin = "the reference" }
  end
  return { outputs = outputs, expectations = expectations, derived = derived }
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Oracle
function oracles.consult(call, kernel)
  if call.op.forward then
    error(("%s has no reference: check it with a gradient case of %s"):format(call.op.name, call.op.forward.name), 0)
  end
  local ok, result = pcall(call.op.folder and of_builtin or of_users, call, kernel)
  if not ok and not errors.is(result) then
    error(("the reference of %s failed: %s"):format(call.op.name, require("opsh.source").text(result)), 0)
  end
  if ok and kernel.run then
    require("opsh.oracle.stored").apply(call, result.expectations)
  end
  return ok and result or { raised = result, outputs = {}, expectations = {} }
end

return oracles
