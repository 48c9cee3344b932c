-- What a timing depends on. Baselines and histories are kept apart by it.

local file = require "opsh.file"
local system = require "opsh.core.system"

local machine = {}

---@class opsh.Machine
---@field cpu string
---@field isa string
---@field threads integer

---The CPU's model, from the text of /proc/cpuinfo.
---@param info string
---@return string
function machine.cpu_model(info)
  local function field(name)
    return ("\n" .. info):match("\n" .. name .. "[ \t]*:[ \t]*([^\n]*%S)")
  end
  if field "CPU part" then
    return ("ARM implementer %s part %s"):format(field "CPU implementer", field "CPU part")
  end
  local name = (field "model name" or "unknown CPU"):gsub("%s+", " ")
  -- Virtual machines give CPUs of different generations one name, such as "Intel(R) Xeon(R) Processor".
  return field "model" and ("%s (family %s model %s)"):format(name, field "cpu family", field "model") or name
end

local cpu

---@return opsh.Machine
function machine.current()
  cpu = cpu or machine.cpu_model(file.read "/proc/cpuinfo" or "")
  return { cpu = cpu, isa = system.isa(), threads = system.threads() }
end

return machine
