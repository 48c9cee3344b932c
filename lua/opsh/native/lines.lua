-- From the basic blocks that were entered to the source lines that ran.
--
-- Each block of a traced build starts with a call, and the relocations say where those calls are. A row of the line
-- table belongs to the blocks that start in it, or else to the block that it lies in. Only the kernel's functions
-- count: those that its calls entered, and all that they refer to, directly or through tables. Other kernels in the
-- same file are left out, and so is set-up that only ran while the spec loaded.

local elf = require "opsh.core.elf"
local fields = require "opsh.fields"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"

local lines = {}

---@class opsh.Lines
---@field ran integer
---@field total integer
---@field files { path: string, ran: integer[], missed: integer[] }[]

---@param sorted integer[]
---@param address integer
---@return integer place of the last one at or before the address, or 0
local function last_up_to(sorted, address)
  local low, high = 0, #sorted
  while low < high do
    local middle = (low + high + 1) // 2
    if sorted[middle] <= address then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---@param code opsh.Code
---@return fun(address: integer): integer? start of the function or variable that holds the address
local function object_finder(code)
  local stops = {}
  for _, object in ipairs(code.objects) do
    stops[object.start] = math.max(object.stop, stops[object.start] or 0)
  end
  local starts = {}
  for start in pairs(stops) do
    table.insert(starts, start)
  end
  table.sort(starts)
  return function(address)
    local start = starts[last_up_to(starts, address)]
    return start and address < stops[start] and start or nil
  end
end

---@param code opsh.Code
---@param object_at fun(address: integer): integer?
---@param entered table<integer, boolean>
---@return table<integer, boolean> by start
local function find_reachable(code, object_at, entered)
  local targets, waiting, reachable = {}, {}, {}
  for address, target in pairs(code.references) do
    local from, to = object_at(address), object_at(target)
    if from and to then
      targets[from] = targets[from] or {}
      table.insert(targets[from], to)
    end
  end
  for _, call in ipairs(code.calls) do
    if entered[call] then
      table.insert(waiting, object_at(call - 1) or 0)
    end
  end
  while waiting[1] do
    local object = table.remove(waiting)
    local more = not reachable[object] and targets[object] or {}
    reachable[object] = true
    table.move(more, 1, #more, #waiting + 1, waiting)
  end
  return reachable
end

---@param row { start: integer, stop: integer }
---@param object integer the start of its function
---@param calls integer[]
---@param entered table<integer, boolean>
---@return boolean
local function has_run(row, object, calls, entered)
  local before, last = last_up_to(calls, row.start), last_up_to(calls, row.stop)
  if last == before then
    -- A prologue lies before its function's first block.
    return entered[calls[(calls[before] or 0) > object and before or before + 1]] == true
  end
  for i = before + 1, last do
    if entered[calls[i]] then
      return true
    end
  end
  return false
end

---@param path string
---@return string? the same however the file is spelt
local function identity(path)
  local found = lfs.attributes(path)
  return found and found.dev .. ":" .. found.ino
end

---@param build opsh.Build
---@return fun(name: string): string? path of the user's own file that the line table names so
local function own_file_finder(build)
  local own, known = {}, {}
  for _, unit in ipairs(build.units) do
    for _, path in ipairs(fields.sorted_keys(unit.own_files)) do
      own[identity(path) or ""] = path:gsub("/%./", "/")
    end
  end
  return function(name)
    if known[name] == nil then
      known[name] = own[identity(name:find "^/" and name or file.absolute(build.folder) .. "/" .. name)] or false
    end
    return known[name] or nil
  end
end

---@param by_file table<string, table<integer, boolean>> whether each line ran
---@param build opsh.Build a traced one
---@param entered table<integer, boolean> the blocks, by the return address of their call
---@param called table<integer, boolean> those that were entered after the spec had loaded
function lines.add(by_file, build, entered, called)
  local code = elf.code(build.path, "__sanitizer_cov_trace_pc")
  table.sort(code.calls)
  local object_at, own_file = object_finder(code), own_file_finder(build)
  local reachable = find_reachable(code, object_at, called)
  for _, row in ipairs(elf.lines(build.path)) do
    local path, object = own_file(row.path), object_at(row.start)
    if path and object and reachable[object] then
      by_file[path] = by_file[path] or {}
      by_file[path][row.line] = by_file[path][row.line] or has_run(row, object, code.calls, entered)
    end
  end
end

---The compilers give a lone brace or `else` the clean-up or the jump of a neighbouring path.
---@param path string
---@return table<integer, boolean> by line
local function find_punctuation(path)
  local is_punctuation, number = {}, 0
  for line in ((file.read(path) or "") .. "\n"):gmatch "([^\n]*)\n" do
    number = number + 1
    is_punctuation[number] = line:gsub("//.*", ""):gsub("/%*.*", ""):gsub("else", ""):find "^[%s{};]*$" ~= nil
  end
  return is_punctuation
end

---@param by_file table<string, table<integer, boolean>>
---@return opsh.Lines
function lines.summary(by_file)
  local summary = { ran = 0, total = 0, files = {} }
  for i, path in ipairs(fields.sorted_keys(by_file)) do
    local entry, is_punctuation = { path = path, ran = {}, missed = {} }, find_punctuation(path)
    for number, ran in pairs(by_file[path]) do
      if not is_punctuation[number] then
        table.insert(ran and entry.ran or entry.missed, number)
      end
    end
    table.sort(entry.ran)
    table.sort(entry.missed)
    summary.ran, summary.total = summary.ran + #entry.ran, summary.total + #entry.ran + #entry.missed
    summary.files[i] = entry
  end
  return summary
end

return lines
