-- Workflow commands, which GitHub Actions shows on the spec's line in a pull request.

local explain = require "opsh.report.explain"
local file = require "opsh.file"
local output = require "opsh.report.output"
local text = require "opsh.report.text"

local github = {}

---@param value string
---@param special string a pattern for the characters that the command's syntax reserves
---@return string
local function escape(value, special)
  return (
    text.inert(text.visible(value)):gsub(special, function(character)
      return ("%%%02X"):format(character:byte())
    end)
  )
end

---GitHub wants the path from the repository's root, wherever the step runs.
---@param path string
---@return string
local function from_workspace(path)
  local absolute = file.absolute((path:gsub("^%./+", "")))
  local root = (os.getenv "GITHUB_WORKSPACE" or file.current_folder()) .. "/"
  return absolute:sub(1, #root) == root and absolute:sub(#root + 1) or path
end

---@param result opsh.Result
local function annotate(result)
  if explain.needs_attention(result) then
    output.print {
      ("::%s file=%s,line=%d,title=%s::%s"):format(
        result.status == "failed" and "error" or "warning",
        escape(from_workspace(result.file), "[%%\n:,]"),
        result.line,
        escape(result.id .. " " .. result.status, "[%%\n:,]"),
        escape(explain.details(result), "[%%\n]")
      ),
    }
  end
end

---@return opsh.Reporter
function github.new()
  return { result = annotate }
end

return github
