-- Times whole calls from Lua beside other libraries: make bench BENCH="[FILTER ...] [--isa LEVEL] [--busy]".
--
-- To add cases, put a file in cases/. Files that name the same group share it.
--
--   local group = ...
--   local case = group("reverse", { goal = 2 })     -- the geometric mean to reach; optional
--   case "1080x1920x3 uint8" {
--     inputs = function() return { x = randint(0, 256, { 1080, 1920, 3 }, "uint8") } end,
--     opsh = "ops.reverse(x, { axis = 2 })",        -- a Lua call, in which the inputs are local variables
--     peers = { numpy = "np.flip(x, 2).copy()", torch = "torch.flip(x, (2,))" },   -- Python expressions
--     bytes = 1080 * 1920 * 3,                      -- the limit is a copy of so many bytes, or
--     flops = nil,                                  -- so many operations at GEMM's rate; both optional
--   }
--
-- A peer whose name starts with "torch" sees `torch` and tensors, and is tried on one thread and on all. The
-- others see `np` and arrays. A LoD comes as NAME_offsets, and other plain values as JSON would bring them;
-- functions stay in Lua. `folder` is a temporary folder on both sides. Further fields:
--
--   prepare              a Lua call that runs first, untimed
--   setup, torch_setup   Python statements that run first, untimed, for the one kind of peer or the other
--   tolerance            how far floats may differ, relative to the largest; false compares no results
--   budget               the seconds that the call may take at most
--
-- A peer's result, or each of a tuple, is compared with what the call returns in that place, shapes aside.
local here = arg[0]:match "^(.*)/" or "."
package.path = here .. "/?.lua;" .. package.path

local Child = require "child"
local Peers = require "peers"
local measure = require "measure"
local report = require "report"
local suite = require "suite"
local system = require "opsh.core.system"

local function parse_options()
  local parser = require "argparse"("bench", "Times opsh beside PyTorch, NumPy, SciPy, RapidFuzz, Eigen and WFA2.")
  parser:argument("filter", 'Only cases whose "group: name" holds each of these texts.'):args "*"
  parser:option("--isa", "Cap opsh's instruction set."):choices { "baseline", "avx2", "avx512" }
  parser:option("--threads", "Cap opsh's threads."):convert(math.tointeger)
  parser:mutex(
    parser:flag("--alone", "Time opsh only."),
    parser:flag("--busy", "Keep one core busy, and compare with the time on one thread.")
  )
  return parser:parse(arg)
end

local function temporary_folder()
  local command <close> = assert(io.popen "mktemp -d")
  return setmetatable({ path = assert(command:read "l") }, {
    __close = function(folder)
      os.execute("rm -rf " .. Child.quote(folder.path))
    end,
  })
end

-- A mode times one case, prints its line and returns its row.
local modes = {}

function modes.alone()
  return function(case, inputs)
    return report.alone(case, measure.typical(measure.compile(case.opsh, inputs)))
  end
end

function modes.peers(folder)
  local peers = Peers.start(assert(os.getenv "BENCH_PYTHON", "BENCH_PYTHON is not set"), here, folder)
  return function(case, inputs)
    local loop, once = measure.compile(case.opsh, inputs)
    local seconds = measure.typical(loop)
    return report.against_peers(case, seconds, peers:time(case, inputs, case.tolerance ~= false and { once() } or {}))
  end
end

function modes.busy(folder)
  local hog = Child.start({ "sh", "-c", "echo $$; read -r _; while :; do :; done" }, folder)
  hog:send "go"
  return function(case, inputs)
    local loop, threads = measure.compile(case.opsh, inputs), system.threads()
    system.threads(1)
    local one_thread = measure.mean(loop)
    system.threads(threads)
    return report.with_busy_core(case, hog:awake(measure.mean, loop), one_thread)
  end
end

local function run_group(group, time_case, folder)
  report.heading(group)
  local rows = {}
  for index, case in ipairs(group.cases) do
    seed(1)
    local inputs = case.inputs and case.inputs() or {}
    inputs.folder = folder
    if case.prepare then
      measure.compile(case.prepare, inputs)(1)
    end
    rows[index] = time_case(case, inputs)
  end
  return report.summary(group, rows)
end

local function run(options)
  local groups = suite.load(here .. "/cases", options.filter)
  if #groups == 0 then
    io.stderr:write "bench: no case matches\n"
    return 2
  end
  print(("opsh at %s on %d threads"):format(system.isa(options.isa), system.threads(options.threads)))
  local folder <close> = temporary_folder()
  local time_case = modes[options.busy and "busy" or options.alone and "alone" or "peers"](folder.path)
  local sound = true
  for _, group in ipairs(groups) do
    sound = run_group(group, time_case, folder.path) and sound
  end
  return sound and 0 or 1
end

io.stdout:setvbuf "line"
os.exit(run(parse_options()))
