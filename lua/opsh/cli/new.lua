-- `opsh new NAME`: a C kernel and its spec, to start from.
--
-- A built-in operator's templates are the starter.*.in of its folder; those of a new operator lie in opsh/new.

local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local problem = require "opsh.problem"
local registry = require "opsh.op.registry"
local shell = require "opsh.shell"

local new = {}

local LONGEST_NAME = 48
local SYMBOLS =
  { less_than = "<", less_equal = "<=", equal = "==", not_equal = "!=", greater_than = ">", greater_equal = ">=" }

---@param op? opsh.Operator nil for a new one
---@param name string
---@param extension string
---@return string
local function fill_template(op, name, extension)
  local module = ("opsh.%s.starter_%s_in"):format(op and "ops." .. op.folder or "new", extension)
  local found, template = pcall(require, module)
  if not found then
    problem.raise("there is no kernel to start from for %s", name)
  end
  local operator = op and op.name or name
  return (template:gsub("@(%u+)@", { NAME = name, OPERATOR = operator, SYMBOL = SYMBOLS[operator] }))
end

---Writes all the files or none.
---@param files { path: string, text: string }[]
local function create(files)
  for _, entry in ipairs(files) do
    if lfs.symlinkattributes(entry.path) then
      problem.raise("%s already exists, so nothing was written", entry.path)
    end
  end
  for i, entry in ipairs(files) do
    local written, message = file.make_folders(entry.path:match "^(.*/)" or ".")
    if written then
      written, message = file.write(entry.path, entry.text)
    end
    if not written then
      for earlier = 1, i - 1 do
        os.remove(files[earlier].path)
      end
      problem.raise("cannot write %s", message)
    end
  end
end

---@param words string[]
---@return integer status
function new.main(words)
  if #words ~= 1 then
    problem.raise "new takes one name: opsh new NAME"
  end
  local stem, name = words[1], words[1]:match "[^/]*$"
  if not name:find "^%a[%w_]*$" or #name > LONGEST_NAME then
    problem.raise("a name is a letter, then letters, digits or underscores, %d at most; got '%s'", LONGEST_NAME, name)
  end
  -- A gradient is checked together with its forward kernel.
  local op = rawget(registry.ops, name:match "^(.*)_grad$" or name)
  create {
    { path = stem .. ".c", text = fill_template(op, name, "c") },
    { path = stem .. ".lua", text = fill_template(op, name, "lua") },
  }
  local subject = op and "the built-in operator " .. op.name or "a new operator, " .. name
  print(("Wrote %s.c and %s.lua: a kernel for %s, and its spec."):format(stem, stem, subject))
  print(("Check it:            opsh %s.lua"):format(shell.quote(stem)))
  print(("Check on every save: opsh --watch %s.lua"):format(shell.quote(stem)))
  return 0
end

return new
