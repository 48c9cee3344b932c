-- The Python process that serves one file, and this process's session with it. See server.py for the other side.

local check = require "opsh.core.check"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local file = require "opsh.file"
local links = require "opsh.core.link"
local process = require "opsh.core.process"
local restart = require "opsh.sandbox.restart"
local strided = require "opsh.core.strided"
local system = require "opsh.core.system"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local workers = require "opsh.sandbox.worker"

local interpreters = {}

local ALIGNMENT, TICK_MILLISECONDS = 64, 100
---Loading a file may take this many times the limit on a call, since it imports and may compile.
local LOADING_FACTOR = 30
local NUMBER_NAMES = { inf = "Infinity", ["-inf"] = "-Infinity", nan = "NaN", ["-nan"] = "NaN" }

---@class opsh.Interpreter
---@field server opsh.Link
---@field program string
---@field is_torch boolean
---@field session? opsh.Link
---@field owner? integer the process whose session it is, if no reply is due
local Interpreter = {}
Interpreter.__index = Interpreter

---A tensor in the shared memory.
---@class opsh.SharedTensor
---@field dtype string
---@field shape integer[]
---@field offset integer
---@field strides? integer[]
---@field count? integer of the elements in its storage

---A call of a function. `positional`, `keywords`, `wrt` and `seeds` hold names of `values`.
---@class opsh.PythonCall
---@field name string
---@field values table<string, any>
---@field positional string[]
---@field keywords string[]
---@field wrt? string[]
---@field seeds? (string|false)[] for each output; the results are then the gradients
---@field may_change? boolean its inputs
---@field advice? string if it has no gradient
---@field is_reference? boolean
---@field known? string[] the operations that may be recorded, if a recording is wanted

---JSON as Python reads it: floats are exact in any rounding mode, stay floats, and need not be finite.
---@param value any
---@return string
local function encode(value)
  if type(value) == "table" then
    local items, is_list = {}, value[1] ~= nil or next(value) == nil
    for key, item in (is_list and ipairs or pairs)(value) do
      table.insert(items, is_list and encode(item) or encode(tostring(key)) .. ":" .. encode(item))
    end
    return (is_list and "[%s]" or "{%s}"):format(table.concat(items, ","))
  elseif math.type(value) == "float" then
    return NUMBER_NAMES[tostring(value)] or ("%.19e"):format(value)
  elseif type(value) == "string" then
    return '"'
      .. value:gsub('[%c"\\]', function(character)
        return ("\\u%04x"):format(character:byte())
      end)
      .. '"'
  elseif type(value) ~= "number" and type(value) ~= "boolean" then
    error(("a %s cannot be passed to Python"):format(tensors.is_array(value) and "tensor array" or type(value)), 0)
  end
  return tostring(value)
end

---A fork has its parent's session, and an interrupted call leaves a reply behind. Both need a new one.
---@return opsh.Link
function Interpreter:own_session()
  if self.owner ~= process.id() then
    self:close_session()
    self.session, self.owner = self.server:open_session(), process.id()
  end
  return self.session
end

function Interpreter:close_session()
  if self.session then
    self.session:close()
  end
  self.session, self.owner = nil, nil
end

---@param request table
---@param time_limit? number
---@return table reply
function Interpreter:exchange(request, time_limit)
  local session, pieces, started = self:own_session(), {}, system.clock()
  session:send(encode(request) .. "\n")
  self.owner = nil
  repeat
    local bytes = session:receive(TICK_MILLISECONDS)
    if not bytes then
      return { ending = ("got no answer: %s has ended"):format(self.program) }
    elseif bytes ~= "" then
      table.insert(pieces, bytes)
    elseif time_limit and system.clock() - started > time_limit then
      self:close_session()
      return { ending = ("timed out: it did not return within %g s (see --timeout)"):format(time_limit) }
    end
  until bytes:find("\n", 1, true)
  local reply = assert(load("return " .. table.concat(pieces):match "^[^\n]*", "=[opsh.python]", "t", {}))()
  self.owner = not reply.ending and process.id() or nil
  return reply
end

---@param reply table
---@param title string
local function raise_if_failed(reply, title)
  for _, kind in ipairs(reply.kinds or {}) do
    if fields.index_of(errors.KINDS, kind) then
      errors.fail(kind, reply.message)
    end
  end
  if reply.traceback then
    error(("%s raised %s\n%s"):format(title, reply.kinds[1], reply.traceback), 0)
  elseif reply.ending or reply.misuse then
    error(reply.ending and ("%s %s"):format(title, reply.ending) or ("%s: %s"):format(title, reply.misuse), 0)
  end
end

---@param title string of the file
---@return { functions: table<string, opsh.PythonParameter[]>, files: string[] }
function Interpreter:describe(title)
  local outer = table.pack(process.doing())
  local reply = self:exchange({ describe = true }, workers.time_limit * LOADING_FACTOR)
  process.doing(table.unpack(outer, 1, outer.n))
  self:close_session()
  raise_if_failed(reply, title)
  return reply
end

---The memory of a tensor, or of a strided slot.
---@param value any
---@return opsh.Tensor?
function interpreters.storage_of(value)
  local state = strided.state(value)
  return state and state.storage or tensors.is_tensor(value) and value or nil
end

---Copies the tensors among the values to the shared memory. Slots that are one buffer here are one there.
---@param given table<string, any>
---@return table<string, any> values with an opsh.SharedTensor for each tensor
---@return integer size in bytes
function Interpreter:share(given)
  local session, shared, offsets, size = self:own_session(), {}, {}, 0
  for _, name in ipairs(fields.sorted_keys(given)) do
    local value, storage = given[name], interpreters.storage_of(given[name])
    shared[name] = value
    if storage then
      local key, state =
        ("%d %d %s"):format(links.address(storage), storage:numel(), storage:dtype()), strided.state(value)
      if not offsets[key] then
        offsets[key], size = size, size + (session:write(size, storage) // ALIGNMENT + 1) * ALIGNMENT
      end
      shared[name] = { dtype = value:dtype(), shape = value:shape(), offset = offsets[key], count = storage:numel() }
      shared[name].strides = state and state.strides
    end
  end
  return shared, size
end

---@param place opsh.SharedTensor
---@param into? opsh.Tensor
---@return opsh.Tensor
function Interpreter:fetch(place, into)
  into = into or tensors.empty(place.shape, place.dtype)
  self.session:read(place.offset, into)
  return into
end

---@param place opsh.SharedTensor
---@param storage opsh.Tensor that was copied there
---@return boolean
function Interpreter:has_changed(place, storage)
  local now = self:fetch { offset = place.offset, shape = storage:shape(), dtype = place.dtype }
  return not check.same_bits(values.with_lod_of(now, storage), storage)
end

---@class opsh.PythonResult
---@field outputs table packed: tensors and numbers
---@field shared table<string, any> where the values lie, until the next call
---@field program? opsh.Program

---@param call opsh.PythonCall
---@return opsh.PythonResult
function Interpreter:call(call)
  local title, shared, size = "the Python function " .. call.name, self:share(call.values)
  -- A worker's parent keeps the time.
  local time_limit = not (process.is_worker() or call.is_reference) and workers.time_limit or nil
  local reply = self:exchange(fields.merge(call, { values = shared, ["end"] = size }), time_limit)
  raise_if_failed(reply, title)
  local outputs = { n = #reply.outputs }
  for i, place in ipairs(reply.outputs) do
    if place.dtype and not values.DTYPES[place.dtype] then
      error(("%s returned an array of %s, which is no dtype of opsh's"):format(title, place.dtype), 0)
    end
    outputs[i] = place.dtype and self:fetch(place) or place.number
  end
  for _, step in ipairs(reply.program and reply.program.steps or {}) do
    if step.op == "constant" then
      step.arguments.value = self:fetch(step.arguments.place)
    end
  end
  return { outputs = outputs, shared = shared, program = reply.program }
end

---A spec loads in its own folder, but a relative path was meant from where opsh was started.
---@return string
local function find_program()
  local program = os.getenv "OPSH_PYTHON" or ""
  if program:find "^[^/]+/" then
    return (os.getenv "PWD" or file.current_folder()) .. "/" .. program
  end
  return program ~= "" and program or "python3"
end

---@param path string absolute
---@param is_torch boolean
---@return opsh.Interpreter
function interpreters.start(path, is_torch)
  local program, library = find_program(), is_torch and "torch" or "numpy"
  local ok, server = pcall(restart.server, table.concat({ program, path, library }, "\0"), function()
    return links.start(program, "-u", "-c", require "opsh.python.server_py", path, library)
  end)
  if not ok then
    error(("cannot run %s: %s; $OPSH_PYTHON names the Python interpreter"):format(program, server), 0)
  end
  return setmetatable({ server = server, program = program, is_torch = is_torch }, Interpreter)
end

return interpreters
