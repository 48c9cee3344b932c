-- AddressSanitizer's runtime must be the first library in a process. A spec that loads a kernel built with it tells
-- the supervisor, which starts that spec's process again with the runtime preloaded.

local notes = require "opsh.sandbox.notes"

local sanitizer = {}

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
  if require("opsh.core.native").has_symbol(nil, "__asan_init") or not needs_runtime(path) then
    return
  end
  local runtime = require("opsh.sandbox.restart").sanitizer_runtime()
  if not runtime then
    error(("%s was built with AddressSanitizer, whose runtime, libasan, is not installed"):format(path), 0)
  end
  notes.add("needs", "AddressSanitizer")
  local advice = "%s was built with AddressSanitizer; start opsh as: "
    .. "LD_PRELOAD='%s libstdc++.so.6' ASAN_OPTIONS=detect_leaks=0 opsh ..."
  error(advice:format(path, runtime), 0)
end

return sanitizer
