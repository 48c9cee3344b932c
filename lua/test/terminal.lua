-- A real terminal: tmux on a socket of its own, in a scratch folder.

local shell = require "shell"

local terminal = {}

local Terminal = {}
Terminal.__index = Terminal

-- Only a test that is about to fail waits this long.
local PATIENCE_SECONDS = 60

function Terminal:tmux(...)
  local status, output = self.folder:sh("tmux -u -f /dev/null -S socket " .. require("opsh.shell").join { ... })
  assert(status == 0, output)
  return output
end

-- `local screen <close> = terminal.open(folder, "opsh")`. When the command ends, the screen shows its status.
function terminal.open(folder, command)
  local screen = setmetatable({ folder = folder, from = 1 }, Terminal)
  folder:write(
    "session.sh",
    ("trap : INT\nexport XDG_STATE_HOME=%s\n%s\necho ended with $?\nexec cat"):format(shell.quote(folder.path), command)
  )
  screen:tmux("new-session", "-d", "-x", "120", "-y", "500", "exec sh session.sh")
  return screen
end

function Terminal:__close()
  self:tmux "kill-server"
end

function Terminal:text(...)
  return self:tmux("capture-pane", "-p", "-J", "-S", "-", ...)
end

-- Waits for each piece of plain text in turn, each after the one found before it.
function Terminal:expect(...)
  for _, piece in ipairs { ... } do
    local deadline = clock() + PATIENCE_SECONDS
    local _, stop = self:text():find(piece, self.from, true)
    while not stop do
      assert(clock() < deadline, ("expected to find %q in:\n%s"):format(piece, self:text():match "^(.-)%s*$"))
      require("opsh.core.changes").sleep(5)
      _, stop = self:text():find(piece, self.from, true)
    end
    self.from = stop + 1
  end
end

-- Keys by tmux's names, such as "C-c" or "Up".
function Terminal:press(...)
  self:tmux("send-keys", ...)
end

-- Waits for the next prompt, by default the first of a statement, and types.
function Terminal:type(text, prompt)
  self:expect(prompt or "opsh>")
  self:tmux("send-keys", "-l", "--", text)
end

return terminal
