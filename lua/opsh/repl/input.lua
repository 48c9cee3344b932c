-- Where statements come from: a terminal with a line editor, or a pipe.

local input = {}

---@class opsh.Input
---@field read fun(is_continued: boolean): string?, boolean? a line with its newline; or nil, and whether by Ctrl-C
---@field accept fun(statement: string) once it is complete
---@field run fun(work: function): boolean? whether it was interrupted
---@field next_line integer the number that messages give the next statement

---A hook holds for one coroutine only, so each new one must ask for its own.
---@param follow function
local function follow_coroutines(follow)
  for _, name in ipairs { "create", "wrap" } do
    local make = coroutine[name]
    rawset(coroutine, name, function(body)
      return make(type(body) == "function" and function(...)
        follow()
        return body(...)
      end or body)
    end)
  end
end

---@return opsh.Input
function input.terminal()
  local editor, interrupt = require "opsh.core.editor", require "opsh.core.interrupt"
  local history, complete = require "opsh.repl.history", require "opsh.repl.complete"
  local latest
  editor.open(history.MOST_ENTRIES)
  for _, statement in ipairs(history.load()) do
    latest = statement
    editor.remember(statement)
  end
  follow_coroutines(interrupt.follow)
  local terminal = { run = interrupt.call, next_line = 1 }
  function terminal.read(is_continued)
    local line, is_cancelled = editor.read(is_continued and "  ... " or "opsh> ", complete.line)
    io.stdout:write((line or is_cancelled) and "" or "\n")
    return line, is_cancelled
  end
  function terminal.accept(statement)
    statement = statement:match "^(.*%S)"
    if statement and statement ~= latest then
      latest = statement
      editor.remember(statement)
      history.append(statement)
    end
  end
  return terminal
end

---@return opsh.Input
function input.pipe()
  local pipe = { next_line = 1 }
  function pipe.read()
    local line, message = io.stdin:read "l"
    if message then
      require("opsh.problem").raise("cannot read the standard input: %s", message)
    end
    return line and line .. "\n"
  end
  function pipe.accept(statement)
    pipe.next_line = pipe.next_line + select(2, statement:gsub("\n", ""))
  end
  function pipe.run(work)
    work()
  end
  return pipe
end

return input
