-- The schema as tables of the manual. The table below a line `<!-- schema: TITLE -->` holds the sections of that title.

local fields = require "opsh.fields"
local schema = require "opsh.schema"

local tables = {}

local INDEX = "index"
-- How the manual calls the classes that share a table; a kind of case goes by its word.
local OWNERS = {
  Input = "an input",
  Output = "an output",
  SizeRule = "`sizes`",
  SizeOptions = "`g:size`",
  KernelValues = "a kernel's `values`",
  OperatorValues = "an operator's `values`",
  DrawOptions = "`g:tensor`",
}

local function row(...)
  return "| " .. table.concat({ ... }, " | ") .. " |\n"
end

local function owners_cell(section, class_count)
  local owners = {}
  for i, class in ipairs(section.classes) do
    owners[i] = OWNERS[class] or ("`%s`"):format(class:match "[^.]*$")
  end
  return #owners == class_count and "any" or table.concat(owners, ", ")
end

local function names_cell(declaration)
  local names = {}
  for i, name in ipairs(declaration.names) do
    names[i] = ("`%s`"):format(i == 1 and schema.usage(declaration, name) or name:match "([^:?]+)%??$")
  end
  return table.concat(names, ", ")
end

local function table_of(title, page)
  local sections, classes = {}, {}
  for _, section in ipairs(schema.sections) do
    if section.title == title then
      table.insert(sections, section)
      for _, class in ipairs(section.classes) do
        classes[class] = true
      end
    end
  end
  assert(sections[1], ("%s asks for '%s', which the schema lacks"):format(page, title))
  local has_owners = next(classes) and sections[2]
  local rows = { has_owners and row("Field", "Of", "Meaning") or row(next(classes) and "Field" or "Call", "Meaning") }
  rows[2] = has_owners and "|---|---|---|\n" or "|---|---|\n"
  for _, section in ipairs(sections) do
    local owners = has_owners and " | " .. owners_cell(section, #fields.sorted_keys(classes)) or ""
    for _, declaration in ipairs(section.declarations) do
      local meaning = schema.meaning(declaration):gsub("|", "\\|"):gsub("%(" .. page:gsub("%p", "%%%0") .. "#", "(#")
      table.insert(rows, row(names_cell(declaration) .. owners, meaning))
    end
  end
  return table.concat(rows)
end

-- The global names, and the pages that have their tables.
local function index(page_of)
  local rows = { row("Names", "Page"), "|---|---|\n" }
  for _, section in ipairs(schema.sections) do
    local names = {}
    for _, entry in ipairs(schema.functions) do
      if entry.section == section and not entry.receiver then
        table.insert(names, ("`%s`"):format(entry.name))
      end
    end
    local page = assert(page_of[section.title], ("no page has a line <!-- schema: %s -->"):format(section.title))
    if names[1] then
      table.insert(rows, row(table.concat(names, ", "), ("[%s](%s)"):format(section.title, page)))
    end
  end
  return table.concat(rows)
end

-- Takes the manual's pages by file name, and gives them with their tables made afresh.
function tables.refresh(pages)
  local page_of, refreshed = {}, {}
  for _, page in ipairs(fields.sorted_keys(pages)) do
    for title in pages[page]:gmatch "\n<!%-%- schema: ([^\n]*) %-%->\n" do
      page_of[title] = page
    end
  end
  for page, text in pairs(pages) do
    -- A table ends at the next empty line.
    local filled = (text .. "\n"):gsub("%f[^\n](<!%-%- schema: ([%w _.']*) %-%->).-\n\n", function(marker, title)
      return marker .. "\n" .. (title == INDEX and index(page_of) or table_of(title, page)) .. "\n"
    end)
    refreshed[page] = filled:sub(1, -2)
  end
  return refreshed
end

return tables
