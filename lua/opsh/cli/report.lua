-- `opsh report --html FILE`: the history as a page.

local history = require "opsh.store.history"
local html = require "opsh.report.html"
local output = require "opsh.report.output"
local problem = require "opsh.problem"

local command = {}

---@param words string[]
---@param options { db: string, html: string?, filter: string?, limit: integer? }
---@return integer status
function command.main(words, options)
  if not options.html or #words > 0 then
    problem.raise "usage: opsh report --html FILE [--filter TEXT] [--limit RUNS]"
  end
  output.write(options.html, html.history_page(history.beside(options.db), options.filter or "", options.limit))
  return 0
end

return command
