-- What a kernel's code did, for the search: each library that was built from source gets a traced build, which reports
-- its edges and comparisons. That only steers. Verdicts come from the build that the user asked for.

local compile = require "opsh.native.compile"
local core = require "opsh.core.trace"
local journal = require "opsh.native.journal"
local lfs = require "opsh.core.lfs"
local loader = require "opsh.native.loader"
local source = require "opsh.source"

local coverage = {}

---Unoptimised code keeps each condition and each line apart, but intrinsics and C's `inline` may need more.
local LEVELS = { "-O0", "-Og", "-O2" }
local TRACING = "-w -fno-lto -fno-sanitize=all -fplt -fno-optimize-sibling-calls -ffunction-sections -Wl,--emit-relocs "
  .. "-fsanitize-coverage=trace-pc,trace-cmp"
local CLANG_TRACING = TRACING .. ",bb,no-prune"
---The line table puts code that the linker discarded at address 0, so the real code starts well above.
local TEXT_START = 1 << 24
---An edge's low half is the site of the block that it enters, with this bit if that was while loading.
local WHILE_LOADING = 1 << 31

---@class opsh.TracedLibrary
---@field original opsh.Build
---@field handle userdata the original's
---@field level integer in LEVELS, of this build or the next to try
---@field build? opsh.Build
---@field failure? string
---@field size? integer

---@type opsh.TracedLibrary[]
local libraries = {}
---@type userdata?
local own_recorder
---@type table<integer, boolean>
local seen_here = {}
---@type integer[] until the first take
local loading_edges = {}
---@type true|string|nil whether this process runs the traced builds, or why it cannot
local started

---@param build opsh.Build
---@param handle userdata
function coverage.add_library(build, handle)
  if not journal.libraries[handle] then
    journal.libraries[handle] = true
    table.insert(libraries, { original = build, handle = handle, level = 1 })
  end
end

---@param library opsh.TracedLibrary
---@param raised any
local function give_up_level(library, raised)
  library.build, library.level, library.failure = nil, library.level + 1, source.text(raised)
end

---@param library opsh.TracedLibrary
---@return opsh.Build?
local function build(library)
  while not library.build and LEVELS[library.level] do
    local tracing = library.original.units[1].is_clang and CLANG_TRACING or TRACING
    local more = require("opsh.shell").split(
      ("%s %s -Wl,--section-start=.text=%#x"):format(LEVELS[library.level], tracing, TEXT_START)
    )
    local is_built, built = pcall(compile.variant, library.original, more)
    if is_built then
      library.build, library.size = built, TEXT_START + lfs.attributes(built.path, "size") --[[@as integer]]
    else
      give_up_level(library, built)
    end
  end
  return library.build
end

---@param library opsh.TracedLibrary
---@return string
local function reason(library)
  return "the traced build failed: " .. library.failure:match "[^\n]*\n?[^\n]*":gsub("\n", " ")
end

---Makes the traced builds, so that processes forked later need not.
---@return true? are_built
---@return string? reason
function coverage.prepare()
  if #libraries == 0 then
    return nil, "no library was given as source"
  elseif journal.refusal() then
    return nil, journal.refusal()
  end
  for _, library in ipairs(libraries) do
    if not build(library) then
      return nil, reason(library)
    end
  end
  return true
end

---@param library opsh.TracedLibrary
---@return userdata? handle
local function open(library)
  while build(library) do
    local is_open, loaded = pcall(loader.open, library.build.path, true)
    if is_open then
      return loaded.handle
    end
    give_up_level(library, loaded)
  end
end

---@param recorder userdata
local function switch(recorder)
  assert(coverage.prepare())
  core.record(recorder)
  local handles = {}
  for i, library in ipairs(libraries) do
    handles[i] = open(library) or error(reason(library), 0)
    core.add_library(recorder, handles[i], library.size)
  end
  for i, library in ipairs(libraries) do
    require("opsh.core.loader").redirect(library.handle, handles[i])
  end
  journal.record(false)
  journal.replay()
  for i, edge in ipairs((core.take(recorder))) do
    loading_edges[i] = edge | WHILE_LOADING
  end
end

coverage.recorder = core.recorder

---Makes every bound function run from the traced build, for good. The edges of loading show in the first `take`.
---@param recorder? userdata made before the fork, if the parent is to read it after a crash
---@return true? has_started
---@return string? reason
function coverage.start(recorder)
  if not started then
    own_recorder = recorder or core.recorder()
    local has_switched, raised = pcall(switch, own_recorder)
    started = has_switched or source.text(raised)
  end
  return started == true or nil, started ~= true and started or nil
end

---@class opsh.Trace
---@field edges integer[]
---@field new integer how many of them had not been seen
---@field comparisons opsh.Comparison[]
---@field steps integer how many blocks were entered

---What ran since the last take. Edges and sites have the same numbers in every process.
---@param seen? table<integer, boolean> gets the edges; by default, this process's own set
---@param recorder? userdata
---@return opsh.Trace
function coverage.take(seen, recorder)
  local edges, comparisons, steps = core.take(recorder or own_recorder or error "coverage was not started")
  table.move(loading_edges, 1, #loading_edges, #edges + 1, edges)
  loading_edges = {}
  local new, set = 0, seen or seen_here
  for _, edge in ipairs(edges) do
    new, set[edge] = set[edge] and new or new + 1, true
  end
  return { edges = edges, new = new, comparisons = comparisons, steps = steps }
end

---The lines of the user's own files that these edges ran, and those that they did not.
---@param edges table<integer, any> as keys
---@return opsh.Lines
function coverage.lines(edges)
  local lines, first = require "opsh.native.lines", 0
  local by_file = {}
  for _, library in ipairs(coverage.prepare() and libraries or {}) do
    local entered, called = {}, {}
    for edge in pairs(edges) do
      local block = edge % WHILE_LOADING - first
      entered[block], called[block] = true, called[block] or edge & WHILE_LOADING == 0
    end
    lines.add(by_file, library.build, entered, called)
    first = first + library.size
  end
  return lines.summary(by_file)
end

return coverage
