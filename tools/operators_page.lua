-- Usage: operators_page.lua [stock]
-- Prints docs/operators.md, or docs/stock.md, from the operators' descriptors. `make docs` writes both.

local describe = require "opsh.help.describe"
local fields = require "opsh.fields"

local WIDTH = 120
local IS_STOCK = arg[1] == "stock"
local TEMPLATE = arg[0]:gsub("[%w_]+%.lua$", IS_STOCK and "stock_page.md" or "operators_page.md")

-- Brackets and stars in a descriptor are mathematics, not Markdown.
local function escape(text)
  return (
    text:gsub("([^`]*)(`?[^`]*`?)", function(plain, code)
      return plain:gsub("[*|<]", "\\%0"):gsub("%]%[", "]\\[") .. code
    end)
  )
end

local function paragraph(text)
  return table.concat(describe.wrap(escape(text), WIDTH), "\n")
end

local function slots_table(op)
  local lines = { "| Name | Role | Meaning |", "|---|---|---|" }
  for _, part in ipairs {
    { "input", describe.slots(op, op.inputs) },
    { "output", describe.slots(op, op.outputs) },
    { "attribute", describe.attrs(op.attrs) },
  } do
    for _, row in ipairs(part[2]) do
      lines[#lines + 1] = ("| `%s` | %s | %s |"):format(row.name, part[1], escape(row.text))
    end
  end
  return table.concat(lines, "\n")
end

local function errors_table(op)
  local lines = { "| Error | When |", "|---|---|" }
  for _, row in ipairs(describe.errors(op)) do
    lines[#lines + 1] = ("| `%s` | %s |"):format(row.name, escape(row.text))
  end
  return table.concat(lines, "\n")
end

-- The example, with what it prints.
local function example(op)
  local lines = { "```lua", op.example }
  local function record(...)
    for _, value in ipairs { ... } do
      lines[#lines + 1] = "--> " .. tostring(value):gsub("\n", "\n--> ")
    end
  end
  assert(load(op.example, op.name, "t", setmetatable({ print = record }, { __index = _G })))()
  return table.concat(lines, "\n") .. "\n```"
end

-- Operators that differ only in their summaries, as the comparisons do, share a section.
local function alike(names)
  local list, by_text = {}, {}
  for _, name in ipairs(names) do
    local text = (ops[name].folder or "")
      .. (ops[name].details or "")
      .. describe.dtypes(ops[name])
      .. slots_table(ops[name])
    if not by_text[text] then
      by_text[text] = {}
      list[#list + 1] = by_text[text]
    end
    table.insert(by_text[text], ops[name])
  end
  return list
end

local function summaries(group)
  local lines = {}
  for i, op in ipairs(group) do
    lines[i] = (#group > 1 and "- " or "") .. ("`%s`: %s"):format(describe.call(op), escape(op.summary))
  end
  return table.concat(lines, "\n")
end

local function built_in_sections()
  local sections = {}
  for i, group in ipairs(alike(fields.sorted_keys(ops))) do
    local op = group[1]
    sections[i] = table.concat({
      "## " .. table.concat(fields.names(group), ", "),
      summaries(group),
      paragraph(("%s Dtypes: %s."):format(op.details or "", describe.dtypes(op))),
      slots_table(op),
      errors_table(op),
      example(op),
    }, "\n\n")
  end
  return sections
end

-- Only what the page's rules and the call do not already say.
local function add_stock_entry(sections, group)
  local op = group[1]
  table.insert(sections, "### " .. table.concat(fields.names(group), ", "))
  table.insert(sections, summaries(group))
  if op.dtypes ~= require("opsh.stock.common").FLOATS then
    table.insert(sections, ("Dtypes: %s."):format(describe.dtypes(op)))
  end
  if not ops[op.name .. "_grad"] then
    table.insert(sections, "It has no gradient.")
  end
  local rows = slots_table(op):gsub("\n[^\n]*|  |", "")
  table.insert(sections, rows:find "`" and rows or "")
end

local function stock_sections()
  local sections = {}
  for _, family in ipairs(require("opsh.stock").families) do
    local names = {}
    for name in family.operators:gmatch "%S+" do
      table.insert(names, name)
    end
    table.insert(sections, "## " .. family.name:gsub("^%l", string.upper))
    for _, group in ipairs(alike(names)) do
      add_stock_entry(sections, group)
    end
  end
  return sections
end

local body = table.concat(IS_STOCK and stock_sections() or built_in_sections(), "\n\n"):gsub("\n\n\n+", "\n\n")
io.write((assert(require("opsh.file").read(TEMPLATE)):gsub("@%u+@", { ["@OPERATORS@"] = body })))
