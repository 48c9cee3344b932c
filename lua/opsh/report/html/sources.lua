-- The sources of the kernels that were swept, with the lines that never ran marked.

local file = require "opsh.file"
local text = require "opsh.report.text"

local markup = text.markup
local sources = {}

---@param entry { path: string, ran: integer[], missed: integer[] }
---@return string
local function listing(entry)
  local class_of, rows = {}, {}
  for _, class in ipairs { "ran", "missed" } do
    for _, number in ipairs(entry[class]) do
      class_of[number] = class
    end
  end
  for line in ((file.read(entry.path) or ""):gsub("\r?\n$", "") .. "\n"):gmatch "([^\n]-)\r?\n" do
    local number = #rows + 1
    rows[number] = markup('<span class="%s">%5d  %s</span>\n', class_of[number] or "", number, line)
  end
  local summary = ("%s: %d of %d lines never ran"):format(entry.path, #entry.missed, #entry.ran + #entry.missed)
  return markup('<details><summary>%s</summary><pre class="source">%s</pre></details>\n', text.line(summary), rows)
end

---@param results opsh.Result[]
---@return string markup; empty if every line ran
function sources.unreached(results)
  local articles = {}
  for _, result in ipairs(results) do
    for _, outcome in ipairs(result.outcomes) do
      local listings = {}
      for _, entry in ipairs(outcome.coverage and outcome.coverage.files or {}) do
        if #entry.missed > 0 then
          table.insert(listings, listing(entry))
        end
      end
      if #listings > 0 then
        local title = text.line(("%s [%s]"):format(result.id, outcome.kernel))
        table.insert(articles, markup('<article class="skipped"><h3>%s</h3>\n%s</article>\n', title, listings))
      end
    end
  end
  return table.concat(articles)
end

return sources
