-- What a kernel's code did, for the search: each library that was built from source gets a twin that reports its
-- edges and comparisons. A twin only steers. Verdicts come from the build that the user asked for.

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

---@class opsh.Twin
---@field original opsh.Build
---@field handle userdata the original's
---@field level integer in LEVELS, of this build or the next to try
---@field build? opsh.Build
---@field failure? string
---@field size? integer

---@type opsh.Twin[]
local twins = {}
---@type userdata?
local own_recorder
---@type table<integer, boolean>
local seen_here = {}
---@type integer[] until the first take
local loading_edges = {}
---@type true|string|nil whether this process runs the twins, or why it cannot
local started

---@param build opsh.Build
---@param handle userdata
function coverage.add_library(build, handle)
  if not journal.libraries[handle] then
    journal.libraries[handle] = true
    table.insert(twins, { original = build, handle = handle, level = 1 })
  end
end

---@param twin opsh.Twin
---@param raised any
local function give_up_level(twin, raised)
  twin.build, twin.level, twin.failure = nil, twin.level + 1, source.text(raised)
end

---@param twin opsh.Twin
---@return opsh.Build?
local function build(twin)
  while not twin.build and LEVELS[twin.level] do
    local tracing = twin.original.units[1].is_clang and CLANG_TRACING or TRACING
    local more = require("opsh.shell").split(
      ("%s %s -Wl,--section-start=.text=%#x"):format(LEVELS[twin.level], tracing, TEXT_START)
    )
    local is_built, built = pcall(compile.variant, twin.original, more)
    if is_built then
      twin.build, twin.size = built, TEXT_START + lfs.attributes(built.path, "size") --[[@as integer]]
    else
      give_up_level(twin, built)
    end
  end
  return twin.build
end

---@param twin opsh.Twin
---@return string
local function reason(twin)
  return "the traced build failed: " .. twin.failure:match "[^\n]*\n?[^\n]*":gsub("\n", " ")
end

---Builds the twins, so that processes forked later need not.
---@return true? are_built
---@return string? reason
function coverage.prepare()
  if #twins == 0 then
    return nil, "no library was given as source"
  elseif journal.refusal() then
    return nil, journal.refusal()
  end
  for _, twin in ipairs(twins) do
    if not build(twin) then
      return nil, reason(twin)
    end
  end
  return true
end

---@param twin opsh.Twin
---@return userdata? handle
local function open(twin)
  while build(twin) do
    local is_open, loaded = pcall(loader.open, twin.build.path, true)
    if is_open then
      return loaded.handle
    end
    give_up_level(twin, loaded)
  end
end

---@param recorder userdata
local function switch(recorder)
  assert(coverage.prepare())
  core.record(recorder)
  local handles = {}
  for i, twin in ipairs(twins) do
    handles[i] = open(twin) or error(reason(twin), 0)
    core.add_library(recorder, handles[i], twin.size)
  end
  for i, twin in ipairs(twins) do
    require("opsh.core.loader").redirect(twin.handle, handles[i])
  end
  journal.record(false)
  journal.replay()
  for i, edge in ipairs((core.take(recorder))) do
    loading_edges[i] = edge | WHILE_LOADING
  end
end

coverage.recorder = core.recorder

---Makes every bound function run its twin, for good. The edges of loading show in the first `take`.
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
  for _, twin in ipairs(coverage.prepare() and twins or {}) do
    local entered, called = {}, {}
    for edge in pairs(edges) do
      local block = edge % WHILE_LOADING - first
      entered[block], called[block] = true, called[block] or edge & WHILE_LOADING == 0
    end
    lines.add(by_file, twin.build, entered, called)
    first = first + twin.size
  end
  return lines.summary(by_file)
end

return coverage
