-- `opsh new NAME`: a C kernel and its spec, to start from.
--
-- A built-in operator's templates are the starter.*.in of its folder; all others lie in opsh/new.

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
---@return table<string, string> words to fill in
---@return table<string, string> templates by extension, as modules
local function choose_templates(op, name)
  if op and op.is_stock then
    local words, starter = require("opsh.new.binding").words(op, name)
    return words, { lua = "opsh.new.stock_lua_in", c = starter and ("opsh.new.%s_c_in"):format(starter) }
  end
  local operator, folder = op and op.name or name, op and op.folder and "opsh.ops." .. op.folder or "opsh.new"
  return { NAME = name, OPERATOR = operator, SYMBOL = SYMBOLS[operator] }, {
    lua = folder .. ".starter_lua_in",
    c = folder .. ".starter_c_in",
  }
end

---@param module string
---@param words table<string, string>
---@return string
local function fill_template(module, words)
  local found, template = pcall(require, module)
  if not found then
    problem.raise("there is no kernel to start from for %s", words.NAME)
  end
  return (template:gsub("@(%u+)@", words))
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
  local op = registry.ops[name:match "^(.*)_grad$" or name]
  local filling, templates = choose_templates(op, name)
  local files = { { path = stem .. ".lua", text = fill_template(templates.lua, filling) } }
  if templates.c then
    table.insert(files, 1, { path = stem .. ".c", text = fill_template(templates.c, filling) })
  end
  create(files)
  local subject = op and ("the %s operator %s"):format(op.is_stock and "stock" or "built-in", op.name)
    or "a new operator, " .. name
  if templates.c then
    print(("Wrote %s.c and %s.lua: a kernel for %s, and its spec."):format(stem, stem, subject))
  else
    print(("Wrote %s.lua: a spec for %s. The reference stands in until you call your kernel."):format(stem, subject))
  end
  print(("Check it:            opsh %s.lua"):format(shell.quote(stem)))
  print(("Check on every save: opsh --watch %s.lua"):format(shell.quote(stem)))
  return 0
end

return new
