-- Sound calls of what loads, describes and calls C. Most are about specimen.c.

local compile = require "opsh.native.compile"
local file = require "opsh.file"
local loader = require "opsh.native.loader"
local plausible = require "api.plausible"
local probe = require "opsh.native.probe"
local trace = require "opsh.core.trace"
local types = require "opsh.core.types"

local native_calls = {}

local choose = plausible.choose

local SPECIMEN = file.absolute((package.searchpath("api.native_calls", package.path):gsub("[^/]*$", "specimen")))

local path, library

-- As a ready-built library, it is not traced by the sweeps that the fuzzer runs.
function native_calls.prepare()
  path = compile.library({ SPECIMEN .. ".c" }, require("opsh.native.flags").sort "").path
  library = native.load(path, { header = SPECIMEN .. ".h" })
end

function native_calls.library()
  return library
end

local function handle()
  return loader.open(path).handle
end

local function declared(name)
  return types.read(path)[name]
end

local function signature()
  return probe.ask(nil, "int (*opsh_typeof_f)(float *, int);").signatures.f
end

local function plan()
  return {
    stride = { 1, 2 },
    mode = library.FUSED,
    flags = 7,
    is_ready = true,
    name = "abc",
    taps = { { 1, 2 }, ones({ 2 }, "float32") },
    value = { whole = 3 },
    gain = { 1, -1 },
    bias = choose { { 1, 2 }, ones({ 3 }, "float32") },
    next = { mode = 0 },
    step = library.complement,
  }
end

local function assignment()
  return table.unpack(choose {
    { "count", 3 },
    { "limit", 3 },
    { "table", { 1, 2, 3 } },
    { "current", plan() },
    { "latest", plan() },
    { "hook", library.complement },
  })
end

-- stylua: ignore
native_calls.ARGUMENTS = {
  ["opsh.native.load"] = function() return "libm.so.6", { header = "math.h", cflags = { "-O1" } } end,
  fn = function() return "int complement(word x)", { word = "int" } end,
  sizeof = function() return "struct plan" end,
  deref = function() return library.current, "struct plan *" end,
  ["library:__index"] = function() return choose { "count", "table", "hook", "echo", "FUSED", "SPECIMEN_WIDTH" } end,
  ["library:__newindex"] = assignment,
  ["specimen.echo"] = plan,
  ["specimen.create"] = function() return plan(), "name", { ones({ 2 }, "float32"), { 1 } }, { 1, 2 }, {} end,
  ["bind has_symbol"] = function() return handle(), "complement", signature(), { "x" } end,
  ["variable target"] = function() return handle(), "latest", declared(choose { "latest", "current", "echo" }) end,
  contradiction = function() return choose { signature(), declared "echo" }, declared(choose { "echo", "create" }) end,
  redirect = function() return handle(), handle() end,
  ["opsh.core.types.read opsh.core.elf.symbols opsh.core.elf.lines"] = function() return path end,
  ["opsh.core.elf.code"] = function() return path, "complement" end,
  ["opsh.core.trace.record opsh.core.trace.take"] = trace.recorder,
  add_library = function() return trace.recorder(), handle(), 4096 end,
}

native_calls.USES = {
  -- As with a cast in C, nothing can check a pointer's type, so no other pointer takes this one's place.
  ["library:deref"] = function(deref, owner, pointer, ...)
    local is_pointer = type(pointer) == "userdata" and not getmetatable(pointer)
    return deref(owner, is_pointer and library.current or pointer, ...)
  end,
}

function native_calls.add_functions(functions)
  for _, name in ipairs { "fn", "sizeof", "deref" } do
    functions["library:" .. name] = library[name]
  end
  functions["specimen.echo"], functions["specimen.create"] = library.echo, library.create
end

return native_calls
