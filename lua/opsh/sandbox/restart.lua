-- Starts opsh anew in this process, with the same command line and an order to carry out. That is the way to a
-- process with none of this one's libraries, and to one with AddressSanitizer's runtime, which must be loaded first.

local codec = require "opsh.sandbox.codec"
local lfs = require "opsh.core.lfs"
local links = require "opsh.core.link"
local process = require "opsh.core.process"

local restart = {}

---What a new process is to load and to do. It is plain data.
---@class opsh.Order
---@field files opsh.SpecFile[] the libraries, then the spec
---@field home string the folder in which opsh was started
---@field command string[] the command line
---@field is_sanitized? boolean AddressSanitizer's runtime is preloaded
---@field never_forks? boolean a fork would lack some of the memory
---@field variant? string of the kernels' build
---@field role? "describe"|"serve"|"work"|"prompt"
---@field tasks? opsh.Task[] to work on
---@field call? { module: string, name: string, argument: any } in place of the task's own runner
---@field journal? opsh.NestedCall[] the way to a nested worker
---@field prompt? table what the prompt is to show

---@type string?
local runtime
local was_preloaded = false

---@return string? path of AddressSanitizer's runtime, if it is installed
function restart.sanitizer_runtime()
  runtime = runtime or select(2, require("opsh.shell").run "gcc -print-file-name=libasan.so"):match "^/[^\n]*"
  return runtime
end

---@return table<string, string|false> the variables as they were
local function preload_sanitizer()
  local before = { LD_PRELOAD = os.getenv "LD_PRELOAD" or false, ASAN_OPTIONS = os.getenv "ASAN_OPTIONS" or false }
  -- The runtime looks for C++'s `throw` once, as it starts.
  process.set_variable("LD_PRELOAD", ("%s libstdc++.so.6 %s"):format(runtime, before.LD_PRELOAD or ""))
  process.set_variable("ASAN_OPTIONS", "detect_leaks=0:" .. (before.ASAN_OPTIONS or ""))
  return before
end

---By what they serve. They pass to the new process, which loads the same files and need not start them again.
---@type table<string, opsh.Link>, table<string, opsh.Link>
local servers, inherited = {}, {}

---@param key string
---@param start fun(): opsh.Link
---@return opsh.Link
function restart.server(key, start)
  servers[key], inherited[key] = inherited[key] or start(), nil
  return servers[key]
end

---Never returns.
---@param order opsh.Order
function restart.become(order)
  -- opsh may itself have been built or started with the runtime, and then its successor has it too.
  local is_built_in = not was_preloaded and require("opsh.core.native").has_symbol(nil, "__asan_init")
  local variables = order.is_sanitized and not is_built_in and restart.sanitizer_runtime() and preload_sanitizer() or {}
  assert(lfs.chdir(order.home))
  local files = {}
  for key, server in pairs(servers) do
    files[key] = server:hand_over()
  end
  process.restart(
    order.command,
    codec.encode { order = order, variables = variables, runtime = runtime, files = files }
  )
end

---Puts the environment back, so that compilers and the kernels' own children run without the runtime.
---@param message string from `process.resume`
---@return opsh.Order
function restart.resume(message)
  local handed = codec.decode(message)
  for name, value in pairs(handed.variables) do
    process.set_variable(name, value or nil)
  end
  for key, file in pairs(handed.files) do
    inherited[key] = links.take_over(file)
  end
  runtime, was_preloaded = handed.runtime, next(handed.variables) ~= nil
  return handed.order
end

return restart
