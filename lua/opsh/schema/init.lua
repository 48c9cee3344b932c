-- The schema: one declaration of each public function, method and field, in the .txt files beside this one. `help`
-- reads it, and `make docs` turns it into the manual's tables, the type stubs and opsh.accepted. Checking a user's
-- table needs only the last, so this module is not loaded until someone asks for help.
--
--   == Title                      starts a section of functions
--   t:max t:min(axis?: integer): Tensor
--     What they do, in Markdown, on as many lines as it takes.
--     > print(eye(2):@())         an example, in which @ stands for each name
--
--   == Title [Class Other]        starts a section of fields, which each of those classes has
--   min? max?: number             optional ones end in "?"
--     what they mean
--
-- Types are lua-language-server's, without the prefix "opsh.". A parameter's type holds no space or <>, and in a union
-- a function comes last. Sections with one title make one table of the manual.

local FILES = { "tensors", "cases", "kernels", "operators" }

---Several names may share one declaration.
---@class opsh.SchemaDeclaration
---@field names string[] as written
---@field type string a field's type, or a function's parameters and results
---@field text string
---@field example string empty if there is none
---@field section opsh.SchemaSection

---@class opsh.SchemaSection
---@field title string
---@field classes string[] empty for functions
---@field declarations opsh.SchemaDeclaration[]

---One name of a declaration.
---@class opsh.SchemaEntry: opsh.SchemaDeclaration
---@field name string
---@field receiver? string for a method, "t" or "g"
---@field is_required? boolean

local schema = {
  RESULTS = { Format = true, Member = true }, -- the classes that opsh gives, where users write the others
  sections = {}, ---@type opsh.SchemaSection[]
  functions = {}, ---@type opsh.SchemaEntry[]
  classes = {}, ---@type table<string, opsh.SchemaEntry[]>
}

---@param text string
---@return string[]
local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do
    table.insert(list, word)
  end
  return list
end

---@param section opsh.SchemaSection
---@param head string
---@param body string its indented lines
---@return opsh.SchemaDeclaration
local function read_declaration(section, head, body)
  local names, type = head:match(section.classes[1] and "^(.-): (.+)$" or "^(.-)(%(.*)$")
  local text, example = body:match "^(.-)\n  > (.*)$"
  assert(names and body ~= "", "the schema has a malformed declaration: " .. head)
  return {
    names = words(names),
    type = type,
    text = table.concat(words(text or body), " "),
    example = (example or ""):gsub("\n  > ", "\n"),
    section = section,
  }
end

---@param declaration opsh.SchemaDeclaration
local function add_entries(declaration)
  local classes = declaration.section.classes
  for _, written in ipairs(declaration.names) do
    local entry = require("opsh.fields").merge(declaration)
    entry.receiver, entry.name = written:match "^(%l):", written:match "([^:?]+)%??$"
    entry.is_required, entry.example = not written:find "%?$", entry.example:gsub("@", entry.name)
    if not classes[1] then
      table.insert(schema.functions, entry)
    end
    for _, class in ipairs(classes) do
      schema.classes[class] = schema.classes[class] or {}
      table.insert(schema.classes[class], entry)
    end
  end
end

for _, file in ipairs(FILES) do
  local section
  -- A block is an unindented line and the indented ones after it.
  for block in require(("opsh.schema.%s_txt"):format(file)):gsub("\n+(%S)", "\0%1"):gmatch "[^\0]+" do
    local head, body = block:match "^([^\n]*)(.-)\n*$"
    local title, classes = head:match "^== ([^[]*%w) ?%[?(.-)%]?$"
    if title then
      section = { title = title, classes = words(classes), declarations = {} }
      table.insert(schema.sections, section)
    elseif not head:find "^#" then
      table.insert(section.declarations, read_declaration(section, head, body))
      add_entries(section.declarations[#section.declarations])
    end
  end
end

---The parameters and results of a function, or of a field that may be one.
---@param declaration opsh.SchemaDeclaration
---@return { name: string, type: string }[] parameters an optional one's name ends in "?"
---@return string results
function schema.signature(declaration)
  local list, results = declaration.type:match "(%b()):? ?(.*)$"
  local parameters = {}
  for name, type in list:gsub("%b<>", ""):gmatch "([%w_.?]+): (%S+)[,)]" do
    table.insert(parameters, { name = name, type = type })
  end
  return parameters, results
end

---How a name is written in use, such as "t:size(axis)", "run(t, attrs, n)" or `sweep "name" { ... }`.
---@param declaration opsh.SchemaDeclaration
---@param written string one of its names
---@return string
function schema.usage(declaration, written)
  local name, is_field = written:gsub("%?$", ""), declaration.section.classes[1]
  if is_field and not declaration.type:find "^fun%(" then
    return name
  end
  local parameters, results = schema.signature(declaration)
  local listed = table.concat(require("opsh.fields").names(parameters), ", ")
  if not is_field and results:find "^fun%(" then
    return ('%s "%s" %s'):format(name, listed, results:find "function" and "(function() ... end)" or "{ ... }")
  end
  return ("%s(%s)"):format(name, listed)
end

---What a declaration means, in Markdown.
---@param declaration opsh.SchemaDeclaration
---@return string
function schema.meaning(declaration)
  local class = declaration.section.classes[1]
  local is_required = class and not schema.RESULTS[class] and not declaration.names[1]:find "%?$"
  return (is_required and "required: " or "") .. declaration.text
end

---@param markdown string
---@return string without its links
function schema.plain(markdown)
  return (markdown:gsub("%[([^][]*)%]%b()", "%1"))
end

return schema
