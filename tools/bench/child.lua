-- A process that exchanges lines with this one. It is kept stopped between turns, so that its spinning threads
-- disturb no measurement, and it ends when this process does.
local Child = {}
Child.__index = Child

-- Runs before the pipe is collected, which waits for the process.
function Child:__gc()
  if self.pid then
    os.execute("kill -KILL " .. self.pid)
  end
end

---@param word string
---@return string
function Child.quote(word)
  return "'" .. word:gsub("'", "'\\''") .. "'"
end

---@param words string[] a command whose first line of output is its process id
---@param folder string
function Child.start(words, folder)
  local quoted, fifo = {}, folder .. "/replies"
  for index, word in ipairs(words) do
    quoted[index] = Child.quote(word)
  end
  assert(os.execute("mkfifo " .. Child.quote(fifo)))
  local command = ("exec setpriv --pdeathsig KILL %s > %s"):format(table.concat(quoted, " "), Child.quote(fifo))
  local child = setmetatable({ name = words[1], requests = assert(io.popen(command, "w")) }, Child)
  child.replies = assert(io.open(fifo))
  child.pid = assert(math.tointeger(child:receive()))
  child:signal "STOP"
  return child
end

function Child:signal(name)
  assert(os.execute(("kill -%s %d"):format(name, self.pid)))
end

function Child:send(line)
  assert(self.requests:write(line, "\n"):flush())
end

function Child:receive()
  return self.replies:read "l" or error(self.name .. " ended early", 0)
end

---Lets the child run during `action(...)`, and returns its result.
function Child:awake(action, ...)
  self:signal "CONT"
  local result = action(...)
  self:signal "STOP"
  return result
end

return Child
