-- A loaded library as a spec sees it: its functions, variables and constants by name, each looked up when first used.

local core = require "opsh.core.native"
local expose = require "opsh.native.expose"
local fields = require "opsh.fields"
local macros = require "opsh.native.macros"
local memory = require "opsh.core.memory"
local probe = require "opsh.native.probe"
local prototype = require "opsh.native.prototype"
local source = require "opsh.source"
local types = require "opsh.core.types"

local library = {}

---@class opsh.Library
---@field [string] any

---@class opsh.LibraryState
---@field title string
---@field loaded opsh.Loaded
---@field units opsh.Unit[] its sources, then its header
---@field header? opsh.Unit
---@field fault? string the floating-point state that loading it changed, for which its calls fail
---@field sizes? table<string, number> of the types asked for so far; a kernel may ask in every call
---@field found? table<string, function|number|opsh.Variable> by name, what was asked for so far
---@field targets? table<string, function> likewise, by the type of a pointer: what reads through it
---@field declared? opsh.Declared[]

---@class opsh.Variable
---@field read fun(): any
---@field write fun(value: any)

---Kept apart, since any key of a library may be a C name.
---@type table<opsh.Library, opsh.LibraryState>
local states = setmetatable({}, { __mode = "k" })

---@param unit opsh.Unit
---@param word string
---@return boolean
local function mentions(unit, word)
  return unit.text:find(word, 1, true) ~= nil and unit.text:find("%f[%w_]" .. word .. "%f[^%w_]") ~= nil
end

---All the library's functions that the header seems to declare go into one probe. If one is something else, that
---fails, and each is asked for when it is used.
---@param state opsh.LibraryState
---@return opsh.Declared
local function read_header(state)
  local is_declared = {}
  for word in state.header.text:gsub("\n#[^\n]*", ""):gmatch "%f[%w_]([%w_]+)%s*%(" do
    is_declared[word] = state.loaded.symbols[word] == "function" or nil
  end
  return probe.functions(state.header, fields.sorted_keys(is_declared)) or assert(probe.functions(state.header, {}))
end

---@param state opsh.LibraryState
---@return opsh.Declared[] what was compiled, and what the header says; of a ready-built library, only one
local function declarations(state)
  if not state.declared then
    local declared = {}
    if state.units[1] ~= state.header or not state.header then
      table.insert(declared, probe.read(state.loaded.path))
    end
    if state.header then
      table.insert(declared, read_header(state))
    end
    state.declared = declared
  end
  return state.declared
end

---@param state opsh.LibraryState
---@param kind "signatures"|"constants"|"type_names"
---@param name string
---@return any
local function find_declared(state, kind, name)
  for _, declared in ipairs(declarations(state)) do
    if declared[kind][name] ~= nil then
      return declared[kind][name]
    end
  end
end

---@param state opsh.LibraryState
---@return fun(word: string): boolean
local function type_finder(state)
  return function(word)
    return state.units[1] ~= nil and find_declared(state, "type_names", word) ~= nil
  end
end

---A function may be only declared in the sources, as one from a static library or in assembly is.
---@param state opsh.LibraryState
---@param name string
---@return userdata?
local function find_signature(state, name)
  local signature = find_declared(state, "signatures", name)
  for _, unit in ipairs(state.units) do
    local answer = not signature and mentions(unit, name) and probe.functions(unit, { name })
    signature = signature or answer and answer.signatures[name] or nil
  end
  return signature
end

---@param state opsh.LibraryState
---@param name string
---@return string
local function no_symbol(state, name)
  local advice = state.units[1] ~= state.header and " If it is not misspelt, list it in native.load's `expose`" or ""
  local message = "%s has no symbol '%s'; is it misspelt, static, hidden, or C++ without extern \"C\"?%s"
  return message:format(state.title, name, advice)
end

---@param state opsh.LibraryState
---@param bound function
---@return function
local function unless_faulty(state, bound)
  if not state.fault then
    return bound
  end
  return function()
    local message = "loading %s changed the floating-point control state: %s (was it linked with -ffast-math?)"
    error(message:format(state.title, state.fault), 2)
  end
end

---@param state opsh.LibraryState
---@param name string
---@return function|opsh.Variable
local function bind_declared(state, name)
  local signature = find_signature(state, name)
  if not signature then
    error(
      ("the type of '%s' in %s is not known; give native.load a `header`, or use lib:fn"):format(name, state.title),
      0
    )
  end
  local read, write = memory.variable(state.loaded.handle, name, signature)
  if read then
    return { read = unless_faulty(state, read), write = write }
  end
  local names = state.header and prototype.find_parameter_names(state.header, name, type_finder(state))
  local is_bound, bound = pcall(core.bind, state.loaded.handle, name, signature, names or {})
  if not is_bound or not bound then
    error(is_bound and no_symbol(state, name) or ("cannot call %s: %s"):format(name, source.text(bound)), 0)
  end
  return unless_faulty(state, bound)
end

---@param state opsh.LibraryState
---@param name string
---@return opsh.Unit? unit the first that defines the macro
---@return string? body
local function find_macro(state, name)
  local first, first_body
  for _, unit in ipairs(state.units) do
    local body = macros.body(unit, name)
    if body and first and body ~= first_body then
      error(("%s is %s in %s, but %s in %s"):format(name, first_body, first.title, body, unit.title), 0)
    elseif body and not first then
      first, first_body = unit, body
    end
  end
  return first, first_body
end

---@param state opsh.LibraryState
---@param words string[]
---@return opsh.Unit? the first that mentions them all
local function find_context(state, words)
  for _, unit in ipairs(words[1] and state.units or {}) do
    local has_all = true
    for _, word in ipairs(words) do
      has_all = has_all and mentions(unit, word)
    end
    if has_all then
      return unit
    end
  end
end

---@param state opsh.LibraryState
---@param name string
---@return string
local function explain_absence(state, name)
  if find_declared(state, "type_names", name) then
    return ("%s is a type; a table stands for a struct, and lib:sizeof gives its size"):format(name)
  elseif find_context(state, { name }) then
    return no_symbol(state, name)
  end
  local known = {}
  for _, declared in ipairs(declarations(state)) do
    known = fields.merge(known, declared.signatures, declared.constants)
  end
  local nearest = fields.nearest(name, fields.sorted_keys(known))
  local advice = nearest and ("; did you mean '%s'?"):format(nearest) or ""
  return ("%s has no function or constant '%s'%s"):format(state.title, name, advice)
end

---@param state opsh.LibraryState
---@param name string
---@return function|number|opsh.Variable
local function look_up(state, name)
  local unit, body = find_macro(state, name)
  for _, symbol in ipairs { body or name, name } do
    local kind = state.loaded.symbols[expose.PREFIX .. symbol] or state.loaded.symbols[symbol]
    if kind and kind ~= "import" then
      return bind_declared(state, symbol)
    end
  end
  if unit and body then
    local value = macros.literal(body) or probe.integer(unit, name)
    return value or error(("the macro %s is not an integer constant: %s"):format(name, body), 0)
  end
  local constant = find_declared(state, "constants", name)
  if constant == false then
    error(("%s has several constants named %s, with different values"):format(state.title, name), 0)
  end
  -- It may still be a constexpr.
  local context = not constant and find_context(state, { name })
  return constant or context and probe.integer(context, name) or error(explain_absence(state, name), 0)
end

---@param state opsh.LibraryState
---@param text string
---@param typedefs table<string, string>
---@return function? bound
---@return string name
local function bind_pasted(state, text, typedefs)
  local pasted = prototype.read(text, typedefs, type_finder(state))
  local answer, objection = probe.ask(find_context(state, pasted.borrowed), pasted.code)
  local signature = answer and answer.signatures.pasted or error((objection or ""):gsub("opsh_", ""), 0)
  local bound = core.bind(state.loaded.handle, pasted.name, signature, pasted.parameter_names, true)
  local compiled = bound and find_signature(state, pasted.name)
  local difference = compiled and types.contradiction(signature, compiled)
  if difference then
    error(difference, 0)
  end
  return bound, pasted.name
end

local methods = {}

---@param self opsh.Library
---@param text string a C prototype
---@param typedefs? table<string, string> such as { blasint = "int" }
---@return function
function methods.fn(self, text, typedefs)
  local state = states[self]
  if not state or type(text) ~= "string" or type(typedefs or {}) ~= "table" then
    source.raise(nil, 'fn takes a C prototype, and is called with a colon: lib:fn "int f(int x)"')
  end
  local ok, bound, name = pcall(bind_pasted, state, text, typedefs or {})
  if not ok then
    source.raise(nil, "cannot use the prototype '%s': %s", text:gsub("%s+", " "):sub(1, 200), source.text(bound))
  elseif not bound then
    source.raise(nil, "%s", no_symbol(state, name))
  end
  return unless_faulty(state, bound --[[@as function]])
end

---@param self opsh.Library
---@param name string of a type
---@return integer bytes
function methods.sizeof(self, name)
  local state = states[self]
  if not state or type(name) ~= "string" or not name:find "^[%a_][%w_ *]*$" then
    source.raise(nil, 'sizeof takes the name of a type, and is called with a colon: lib:sizeof "struct plan"')
  end
  state.sizes = state.sizes or {}
  local unit = not state.sizes[name] and find_context(state, { name:match "([%w_]+)[ *]*$" })
  local size = state.sizes[name] or unit and probe.integer(unit, ("sizeof(%s)"):format(name))
  if not size then
    source.raise(nil, "%s has no complete type '%s'", state.title, name)
  end
  state.sizes[name] = size
  return size --[[@as integer]]
end

---A struct may be complete in only one of the units that name it.
---@param state opsh.LibraryState
---@param spelling string the type of a pointer
---@return function? read
---@return string? objection
local function bind_target(state, spelling)
  local last_word, objection = spelling:match ".*%f[%w_]([%a_][%w_]*)", "no source or header declares it"
  for _, unit in ipairs(state.units) do
    local declared = mentions(unit, last_word) and probe.type(unit, spelling)
    if declared then
      local is_bound, read = pcall(memory.target, state.loaded.handle, spelling, declared)
      if is_bound then
        return read
      end
      objection = source.text(read)
    end
  end
  return nil, objection
end

---@param self opsh.Library
---@param pointer lightuserdata
---@param spelling string the pointer's type
---@return any copy of what it points to
function methods.deref(self, pointer, spelling)
  local state = states[self]
  if not state or type(spelling) ~= "string" or not spelling:find "^[%a_][%w_ *:<>,()%[%]]*$" then
    source.raise(nil, 'deref takes a pointer and its type, and is called with a colon: lib:deref(p, "struct plan *")')
  elseif type(pointer) ~= "userdata" or getmetatable(pointer) then
    source.raise(nil, "deref takes a pointer that C gave out, got %s", require("opsh.values").describe(pointer))
  end
  if not state.targets[spelling] then
    local read, objection = bind_target(state, spelling)
    state.targets[spelling] = read or source.raise(nil, "cannot read through '%s': %s", spelling, objection)
  end
  return state.targets[spelling](pointer)
end

---@param state? opsh.LibraryState
---@param name any
---@return function|number|opsh.Variable|nil
local function find(state, name)
  if not state or type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
    return nil
  end
  local is_found, value = pcall(look_up, state, name)
  if not is_found then
    source.raise(nil, "%s", source.text(value))
  end
  state.found[name] = value
  return value
end

---A library's own table stays empty, so that it sees every assignment.
local Library = { __name = "native library" }

---@param name any
---@return any
function Library:__index(name)
  local state = states[self]
  local found = methods[name] or state and state.found[name] or find(state, name)
  if type(found) == "table" then
    return found.read()
  end
  return found
end

---@param name any
---@param value any
function Library:__newindex(name, value)
  local state = states[self]
  local found = state.found[name] or find(state, name)
  if type(found) ~= "table" then
    source.raise(nil, "cannot assign to %s, which is not a variable of %s", tostring(name), state.title)
  end
  local is_written, refusal = pcall(found.write, value)
  if not is_written then
    source.raise(nil, "%s", source.text(refusal))
  end
end

---@param state opsh.LibraryState
---@return opsh.Library
function library.new(state)
  local made = setmetatable({}, Library)
  states[made], state.found, state.targets = state, {}, {}
  -- Once, and not in each forked process that looks a name up.
  if state.units[1] then
    declarations(state)
  end
  return made
end

return library
