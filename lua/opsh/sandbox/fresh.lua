-- Hands a piece of the running case to a process that has loaded the same spec in another build.

local journal = require "opsh.sandbox.journal"
local restart = require "opsh.sandbox.restart"
local workers = require "opsh.sandbox.worker"

local fresh = {}

---Runs `require(module)[name](unit, argument)` in a fresh process, in which `native.variant` is set before the spec
---loads. The argument and the result are plain data. Returns as `workers.isolate` does.
---@param variant string "sanitized" also preloads AddressSanitizer's runtime
---@param module string
---@param name string
---@param argument? any
---@param time_limit? number
---@return any result
---@return opsh.Ending? ending
---@return string? printed
---@return string? problem why there is no such process
function fresh.call(variant, module, name, argument, time_limit)
  local site, own = ("%s.%s"):format(module, name), journal.order()
  local entry = journal.recall(site)
  if not own then
    return nil, nil, nil, "a case that is typed at the prompt cannot be loaded again"
  elseif variant == "sanitized" and not restart.sanitizer_runtime() then
    return nil, nil, nil, "AddressSanitizer's runtime, libasan, is not installed"
  elseif not entry then
    local order = require("opsh.fields").merge(own, { variant = variant, journal = {} })
    order.is_sanitized = own.is_sanitized or variant == "sanitized"
    order.call = { module = module, name = name, argument = argument }
    entry = { site = site, answer = workers.await(workers.start_fresh(order), time_limit) }
    journal.record(entry)
  end
  return workers.read_answer(entry.answer)
end

return fresh
