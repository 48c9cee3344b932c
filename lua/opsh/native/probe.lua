-- Questions for the compiler. A probe is a few lines of C, compiled after a unit's own text or alone. The answer is
-- its debug information, which is filed under the unit's key and the lines.

local cache = require "opsh.cache"
local file = require "opsh.file"
local flags = require "opsh.native.flags"
local lfs = require "opsh.core.lfs"
local types = require "opsh.core.types"
local units = require "opsh.native.unit"

local probe = {}

---Marks a probe's variable, which nothing uses.
local KEPT = "__attribute__((used)) "

-- The link only resolves the debug information. It keeps one variable, so that nothing which the unit lacks matters.
local ROOT = "__attribute__((used, externally_visible)) int opsh_root = 1;\n"
local COMPILING = { "-w", "-g", "-fPIC", "-fno-lto", "-ffunction-sections", "-fdata-sections" }
local LINKING = { "-static", "-nostdlib", "-Wl,-e,opsh_root,--gc-sections,--unresolved-symbols=ignore-all" }

---@class opsh.Declared
---@field signatures table<string, userdata>
---@field constants table<string, integer|false>
---@field type_names table<string, boolean>

---@type table<string, opsh.Declared> by path
local answers = {}

---@param path string of a library
---@return opsh.Declared
function probe.read(path)
  local signatures, constants, type_names = types.read(path)
  return { signatures = signatures, constants = constants, type_names = type_names }
end

---@param unit? opsh.Unit
---@param code string
---@param path string where the answer goes
---@return string? messages if it does not compile
local function build(unit, code, path)
  local source <close> = cache.temporary "kernels"
  local object, linked = source:another(), source:another()
  assert(file.write(source.path, code .. "\n" .. ROOT))
  local language = unit and unit.language or "c"
  local command = flags.join(unit and unit.command or units.compiler(language), COMPILING)
  if unit then
    -- With -fwhole-program, gcc spends no time on the unit's own functions.
    local economy = unit.is_clang and "-fstandalone-debug" or "-fwhole-program"
    command = flags.join(command, { economy, "-fno-eliminate-unused-debug-types", "-include", unit.path })
  end
  local succeeded, messages = units.run(command, { "-c", "-x", language, source.path, "-o", object })
  if succeeded then
    succeeded, messages = units.run(units.compiler(language), LINKING, { object, "-o", linked })
  end
  if not succeeded then
    return messages
  elseif unit and not units.is_current(unit) then
    error(("%s has changed since it was loaded"):format(unit.title), 0)
  end
  assert(os.rename(linked, path))
end

---@param unit? opsh.Unit
---@param code string
---@return opsh.Declared? answer
---@return string? objection the compiler's first, if it does not compile
function probe.ask(unit, code)
  local context = unit and unit.key or require("opsh.core.loader").interpreter() .. (os.getenv "CC" or "")
  local path = units.cache_path("probe", units.digest(context, code), "elf")
  if not answers[path] and not lfs.attributes(path) then
    local messages = units.aside(unit and unit.folder or file.current_folder(), build, unit, code, path)
    if messages then
      return nil, messages:match "error: ([^\n]*)" or messages:match "[^\n]*"
    end
  end
  answers[path] = answers[path] or probe.read(path)
  return answers[path]
end

---@param unit opsh.Unit
---@param names string[] of functions or variables
---@return opsh.Declared? answer with their signatures
---@return string? objection
function probe.functions(unit, names)
  local lines = {}
  for i, name in ipairs(names) do
    lines[i] = ("#undef %s\n%s__typeof__(%s) *opsh_typeof_%s;\n"):format(name, KEPT, name, name)
  end
  return probe.ask(unit, table.concat(lines))
end

---@param unit? opsh.Unit
---@param spelling string of a type
---@return userdata? declared
---@return string? objection
function probe.type(unit, spelling)
  local answer, objection = probe.ask(unit, ("%s__typeof__(%s) *opsh_typeof_asked;\n"):format(KEPT, spelling))
  return answer and answer.signatures.asked, objection
end

---@param unit opsh.Unit
---@param expression string
---@return integer? value
---@return string? objection
function probe.integer(unit, expression)
  local answer, objection = probe.ask(unit, ("%senum { opsh_value = (%s) } opsh_probe;\n"):format(KEPT, expression))
  return answer and answer.constants.opsh_value or nil, objection
end

return probe
