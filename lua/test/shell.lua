-- Runs the opsh under test as a user would, in a scratch folder.

local shell = { opsh = assert(os.getenv "OPSH", "run the tests through make"), root = require("lfs").currentdir() }

function shell.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local Folder = {}
Folder.__index = Folder

-- `local folder <close> = shell.folder { ["a.lua"] = "..." }` is removed when it goes out of scope.
function shell.folder(files)
  local mktemp <close> = assert(io.popen "mktemp -d")
  local folder = setmetatable({ path = mktemp:read "l" }, Folder)
  for name, text in pairs(files or {}) do
    folder:write(name, text)
  end
  return folder
end

function Folder:__close()
  os.execute("rm -rf " .. shell.quote(self.path))
end

function Folder:write(name, text)
  if name:find "/" then
    os.execute("mkdir -p " .. shell.quote(self.path .. "/" .. name:match "(.*)/"))
  end
  local file <close> = assert(io.open(self.path .. "/" .. name, "wb"))
  assert(file:write(text))
end

-- nil if there is no such file.
function Folder:read(name)
  local file <close> = io.open(self.path .. "/" .. name, "rb")
  return file and file:read "a"
end

-- Runs a shell command in the folder, with opsh on PATH. Returns the status, then the output and errors together.
function Folder:sh(command)
  local script = "cd %s && export PATH=%s:$PATH XDG_CACHE_HOME=%s && unset GITHUB_ACTIONS && { %s\n} 2>&1 </dev/null"
  -- Debian's Python is the one for which python3-numpy is installed.
  script = "export OPSH_PYTHON=/usr/bin/python3 && " .. script
  local here, bin = shell.quote(self.path), shell.quote(shell.opsh:match "(.*)/")
  local pipe = assert(io.popen(script:format(here, bin, here .. "/.cache", command)))
  local output = pipe:read "a"
  local _, how, code = pipe:close()
  return how == "signal" and 128 + code or code, output
end

function Folder:opsh(...)
  local words = { "opsh" }
  for _, word in ipairs { ... } do
    words[#words + 1] = shell.quote(word)
  end
  return self:sh(table.concat(words, " "))
end

-- Asserts that `text` holds each piece, as plain text.
function shell.holds(text, ...)
  for _, piece in ipairs { ... } do
    if not tostring(text):find(piece, 1, true) then
      error(("expected to find %q in:\n%s"):format(piece, text), 2)
    end
  end
end

return shell
