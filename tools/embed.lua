-- Usage: embed.lua OUTPUT.c FILE...
-- Writes the Lua modules as bytecode in a C table, so that opsh needs no files and compiles nothing at start-up.
-- lua/opsh/a/b.lua is opsh.a.b; src/ops/NAME/b.lua is opsh.ops.NAME.b; any other file is a module that returns
-- its text, so lua/opsh/a/b.css is opsh.a.b_css.

local LIBRARIES = { "argparse", "dkjson" }

---@param path string
---@return string
local function module_name(path)
  local name = path:gsub("^src/", "opsh/"):gsub("^lua/", ""):gsub("%.lua$", ""):gsub("/init$", "")
  return (name:gsub("%.", "_"):gsub("/", "."))
end

---@param path string
---@param name string
---@return string
local function bytecode(path, name)
  local file <close> = assert(io.open(path, "rb"))
  local source = file:read "a"
  if not path:find "%.lua$" then
    source = ("return %q"):format(source)
  end
  -- The brackets tell opsh's own frames from a user's in a traceback.
  return string.dump(assert(load(source, "=[" .. name .. "]")))
end

local modules = {}
for _, path in ipairs { table.unpack(arg, 2) } do
  modules[#modules + 1] = { name = module_name(path), path = path }
end
for _, name in ipairs(LIBRARIES) do
  modules[#modules + 1] = { name = name, path = assert(package.searchpath(name, package.path)) }
end

local output <close> = assert(io.open(arg[1], "w"))
output:write '#include "bind/embedded.h"\n\nconst EmbeddedModule embedded_modules[] = {\n'
for _, module in ipairs(modules) do
  local code = bytecode(module.path, module.name)
  local escaped = code:gsub("%W", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  output:write(('    {"%s", %d, "%s"},\n'):format(module.name, #code, escaped))
end
output:write "    {0},\n};\n"
