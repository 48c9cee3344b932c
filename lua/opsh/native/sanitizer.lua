-- AddressSanitizer's runtime must be the first library in a process. To load a kernel that was built with it,
-- a run of specs starts again with the runtime preloaded.

local sanitizer = {}

---@type { arguments: string[], folder: string }?
local restart

---Says that nothing has happened yet that could not happen again.
---@param arguments string[] the program's name at 0
function sanitizer.allow_restart(arguments)
  restart = { arguments = arguments, folder = require("opsh.file").current_folder() }
end

---@param path string
---@return boolean
local function needs_runtime(path)
  local library <close> = io.open(path, "rb")
  -- The names that a library imports lie near its start.
  return library ~= nil and (library:read(1 << 22) or ""):find("\0__asan_init\0", 1, true) ~= nil
end

---Returns only if the library can be loaded into this process.
---@param path string
function sanitizer.prepare(path)
  local process = require "opsh.core.process"
  if require("opsh.core.native").has_symbol(nil, "__asan_init") or not needs_runtime(path) then
    return
  end
  local runtime = select(2, require("opsh.shell").run "gcc -print-file-name=libasan.so"):match "^/[^\n]*"
  local options = "ASAN_OPTIONS=detect_leaks=0:" .. (os.getenv "ASAN_OPTIONS" or "")
  if not (restart and runtime) or process.is_worker() or os.getenv "LD_PRELOAD" == runtime then
    local advice = "%s was built with AddressSanitizer; start opsh as: LD_PRELOAD=%s %s opsh ..."
    error(advice:format(path, runtime or "libasan.so", options), 0)
  end
  assert(require("lfs").chdir(restart.folder))
  process.restart { "env", "LD_PRELOAD=" .. runtime, options, table.unpack(restart.arguments, 0) }
end

return sanitizer
