-- `python.load`: the functions of a Python file, to serve as references and as kernels.

local adapters = require "opsh.op.adapters"
local fields = require "opsh.fields"
local file = require "opsh.file"
local functions = require "opsh.python.function"
local interpreters = require "opsh.python.interpreter"
local lfs = require "opsh.core.lfs"
local source = require "opsh.source"

local python = {}

---@param callee opsh.PythonFunction
---@return function
local function present(callee)
  local function call(...)
    return require("opsh.python.reference").call(callee, ...)
  end
  adapters[call] = {
    for_operator = function(op)
      require("opsh.python.reference").adapt(callee, op)
    end,
    for_kernel = function(op, kernel)
      return require("opsh.python.kernel").adapt(callee, op, kernel)
    end,
  }
  return call
end

---@param path string
---@param is_torch boolean
---@return table<string, function>
local function open(path, is_torch)
  local watched, module = require("opsh.native").files, {}
  watched[file.absolute(path)] = true
  if lfs.attributes(path, "mode") ~= "file" then
    error(("%s: no such file (in %s)"):format(path, file.current_folder()), 0)
  end
  local interpreter = interpreters.start(file.absolute(path), is_torch)
  local description = interpreter:describe("loading " .. path)
  for _, read in ipairs(description.files) do
    watched[read] = true
  end
  for name, parameters in pairs(description.functions) do
    module[name] = present(functions.new(interpreter, name, parameters))
  end
  return module
end

---@param path string
---@param options? { torch?: boolean }
---@return table<string, function>
function python.load(path, options)
  if type(path) ~= "string" then
    source.raise(nil, "python.load takes the path of a Python file; got %s", type(path))
  end
  fields.check(options or {}, "PythonOptions", "python.load")
  local is_open, module = pcall(open, path, options ~= nil and options.torch == true)
  if not is_open then
    source.raise(nil, "%s", source.text(module))
  end
  return setmetatable(module, {
    __index = function(_, name)
      source.raise(nil, "%s: %s", path, fields.unknown(name, fields.sorted_keys(module), "function"))
    end,
  })
end

return python
