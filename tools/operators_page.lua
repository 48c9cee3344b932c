-- Prints docs/operators.md from the operators' descriptors. `make docs` writes it.

local describe = require "opsh.help.describe"
local fields = require "opsh.fields"

local WIDTH = 120
local TEMPLATE = arg[0]:gsub("%.lua$", ".md")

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
    { "input", describe.slots(op.inputs) },
    { "output", describe.slots(op.outputs) },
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
local function families()
  local list, by_text = {}, {}
  for _, name in ipairs(fields.sorted_keys(ops)) do
    local text = ops[name].folder .. (ops[name].details or "") .. slots_table(ops[name])
    if not by_text[text] then
      by_text[text] = {}
      list[#list + 1] = by_text[text]
    end
    table.insert(by_text[text], ops[name])
  end
  return list
end

local function section(family)
  local op, summaries = family[1], {}
  for i, member in ipairs(family) do
    summaries[i] = (#family > 1 and "- " or "") .. ("`%s`: %s"):format(describe.call(member), escape(member.summary))
  end
  return table.concat({
    "## " .. table.concat(fields.names(family), ", "),
    table.concat(summaries, "\n"),
    paragraph(("%s Dtypes: %s."):format(op.details or "", describe.dtypes(op))),
    slots_table(op),
    errors_table(op),
    example(op),
  }, "\n\n")
end

local sections = {}
for i, family in ipairs(families()) do
  sections[i] = section(family)
end
io.write(
  (assert(require("opsh.file").read(TEMPLATE)):gsub("@%u+@", { ["@OPERATORS@"] = table.concat(sections, "\n\n") }))
)
