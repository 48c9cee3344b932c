-- Words for how a worker died.

local shell = require "opsh.shell"

local endings = {}

---Ends the activity of a kernel whose buffers are not page-aligned, after it ran through with ones that are.
endings.UNALIGNED = " (unaligned)"

local MOST_FRAMES = 4

---UndefinedBehaviorSanitizer reports and goes on, so what a kernel printed can be reason enough to fail it.
---@param printed? string
---@return boolean
function endings.is_sanitizer_report(printed)
  return printed ~= nil and (printed:find ":%d+:%d+: runtime error: " or printed:find ": %a+Sanitizer:") ~= nil
end

---@param frame opsh.Frame
---@return string[] one for each function inlined there
local function locate(frame)
  local module = frame.module:match "[^/]*$"
  local command = { "addr2line", "-Cfi", "-e", frame.module, ("%x"):format(frame.offset) }
  local places, found, output = {}, shell.run(shell.join(command))
  for name, file, line in (found and output or ""):gmatch "([^\n]+)\n([^\n]*):([%d?]+)[^\n]*\n" do
    name = name ~= "??" and name or frame.symbol or "a function"
    local has_line = line ~= "?" and line ~= "0"
    places[#places + 1] = has_line and ("%s at %s:%s"):format(name, file:match "[^/]*$", line)
      or ("%s in %s"):format(name, module)
  end
  return #places > 0 and places or { ("%s in %s"):format(frame.symbol or "a function", module) }
end

---@param module string
---@return boolean
local function is_runtime(module)
  local name = module:match "^lib(%a+)[%d.-]*%.so" or ""
  return (module:find "^opsh" or name == "c" or name:find "^g?omp$" or name:find "san$") ~= nil
end

---The frames of the user's code: those inside libffi's call, without those of C's, OpenMP's or a sanitizer's runtime.
---@param ending opsh.Ending
---@return string[]
local function user_frames(ending)
  local places = {}
  for _, frame in ipairs(ending.frames) do
    local module = frame.module and frame.module:match "[^/]*$" or "opsh"
    if module:find "^libffi" or #places >= MOST_FRAMES or (module:find "^opsh" and #places > 0) then
      break
    elseif not is_runtime(module) then
      local located = locate(frame)
      table.move(located, 1, #located, #places + 1, places)
    end
  end
  return table.move(places, 1, MOST_FRAMES, 1, {})
end

---@param ending opsh.Ending
---@param time_limit number
---@return string category the same for the same kind of accident
---@return string what
local function what_happened(ending, time_limit)
  if ending.stopped == "time" then
    return "hang", ("timed out: it did not return within %g s (see --timeout)"):format(time_limit)
  elseif ending.stopped == "output" then
    return "flood", "printed more than 256 MiB, and was stopped"
  elseif ending.access then
    return "access",
      ("%s (%s)"):format(ending.access, ending.signal and ending.signal:match "%S+" or "AddressSanitizer")
  elseif ending.signal then
    local address = ending.address and ending.address >= 0 and ending.address < 4096 and ", on a null pointer" or ""
    return "crash", ("crashed with %s%s"):format(ending.signal, address)
  elseif endings.is_sanitizer_report(ending.printed) then
    return "sanitizer", "was stopped by a sanitizer"
  end
  return "exit", ("ended the process with exit(%d)"):format(ending.status)
end

---@param ending opsh.Ending
---@return string
function endings.category(ending)
  return (what_happened(ending, 0))
end

---@param ending opsh.Ending
---@param time_limit number
---@return string[]
function endings.lines(ending, time_limit)
  local category, what = what_happened(ending, time_limit)
  local activity, layout = (ending.activity or "the case"):match "^([^\n]*)\n?(.*)"
  local was_unaligned = activity:sub(-#endings.UNALIGNED) == endings.UNALIGNED
  local lines = { ("%s %s"):format(was_unaligned and activity:sub(1, -#endings.UNALIGNED - 1) or activity, what) }
  local frames = user_frames(ending)
  if #frames > 0 or ending.native_function then
    lines[2] = "in " .. (#frames > 0 and table.concat(frames, ", from ") or ending.native_function)
  end
  if ending.native_function and not lines[2]:find(ending.native_function, 1, true) then
    lines[2] = ("%s, during %s"):format(lines[2], ending.native_function)
  end
  if layout ~= "" then
    table.insert(lines, layout)
  end
  if was_unaligned and category == "crash" then
    lines[#lines + 1] = "It assumes alignment: it ran through with page-aligned buffers, but not with ones aligned"
    lines[#lines + 1] = "to one element. If its callers promise more, declare `alignment = 64` or the like."
  end
  return lines
end

return endings
