-- Random references against sound float32 kernels. OPSH_PROGRAMS says how many, and OPSH_FIRST_PROGRAM from which seed.

local compare = require "opsh.verdict.compare"
local floats = require "opsh.search.floats"
local oracles = require "opsh.oracle"
local programs = require "programs.compose"
local tensors = require "opsh.core.tensor"

local FIRST, COUNT = tonumber(os.getenv "OPSH_FIRST_PROGRAM" or 1), tonumber(os.getenv "OPSH_PROGRAMS" or 3000)
local KERNEL, KERNELS_PER_PROGRAM = { name = "sound" }, 2
local LENGTHS = { 1, 2, 2, 3, 4, 5, 8, 13, 40 }
---Programs that overflow in one order only, or pass through an infinite value.
local RARE_SEEDS = {
  7705,
  8346,
  26739,
  32803,
  51475,
  54582,
  59340,
  72827,
  77122,
  77804,
  115522,
  117050,
  135662,
  159296,
  196975,
  234521,
  294748,
  324700,
  402883,
  534371,
  91421,
}

local program

operator "random_program" {
  inputs = { "X", "Y", "V", "W" },
  outputs = { "Out" },
  dtypes = { "float32" },
  shapes = { X = { "M", "N" }, Y = { "M", "N" }, V = { 1, "N" }, W = { "N", "N" }, Out = { "M", "N" } },
  reference = function(t)
    return (programs.run(program, t))
  end,
  grad = { needs = { "X", "Y", "V", "W" } },
}

---Half the cases are plain, and the others take any style that a sweep has.
local function draw_inputs(random)
  local m, n = random:int(1, 4), LENGTHS[random:int(1, #LENGTHS)]
  local is_plain, t = random:uniform() < 0.5, {}
  local style = is_plain and floats.PLAIN or random:int(1, #floats.STYLES)
  for _, input in ipairs { { "X", { m, n } }, { "Y", { m, n } }, { "V", { 1, n } }, { "W", { n, n } } } do
    t[input[1]] = tensors.rounded(floats.STYLES[style](random, input[2], "float32"), "float32")
    style = random:uniform() < 0.3 and floats.PLAIN or style
  end
  return t, is_plain
end

local function judge(totals, name, seed, call, oracle, outputs)
  local verdict = compare.outputs(call, outputs, oracle.expectations)
  if verdict.status ~= "passed" then
    local text = ("%s of program %d:\n%s\n%s"):format(
      name,
      seed,
      programs.text(program),
      table.concat(verdict.lines, "\n")
    )
    totals.alarms[#totals.alarms + (totals.last == seed and 0 or 1)], totals.last = text, seed
  else
    totals.judged, totals.unjudged = totals.judged + verdict.judged, totals.unjudged + verdict.unjudged
  end
end

local function check_program(totals, seed)
  local random = tensors.random(seed)
  program = programs.draw(random)
  local t, is_plain = draw_inputs(random)
  local call = ops.random_program:plan(t, {})
  local oracle = oracles.consult(call, KERNEL)
  assert(oracle.provider == require "opsh.oracle.traced", programs.text(program))
  t.dOut = random:randn(t.X:shape(), "float32")
  local backward = ops.random_program_grad:plan(t, {})
  local gradient = oracles.outputs(oracle).Out:isfinite():all() and assert(oracles.gradient(oracle, backward, KERNEL))
  for _ = 1, KERNELS_PER_PROGRAM do
    local out, known = programs.run(program, t, random)
    judge(totals, "the result", seed, call, oracle, { Out = out })
    if gradient then
      judge(totals, "the gradient", seed, backward, gradient, programs.gradients(program, t, known, random))
    end
  end
  if is_plain and oracles.outputs(oracle).Out:isfinite():all() and oracles.outputs(oracle).Out:ne(0):any() then
    local wrong = { Out = oracles.outputs(oracle).Out * 1.001 }
    totals.faults = totals.faults + 1
    totals.caught = totals.caught + (compare.outputs(call, wrong, oracle.expectations).status == "failed" and 1 or 0)
  end
end

local function new_totals(alarms)
  return { alarms = alarms, judged = 0, unjudged = 0, faults = 0, caught = 0 }
end

describe("the bounds of a random reference", function()
  local totals = new_totals {}

  setup(function()
    for seed = FIRST, FIRST + COUNT - 1 do
      check_program(totals, seed)
    end
    for _, seed in ipairs(RARE_SEEDS) do
      check_program(new_totals(totals.alarms), seed)
    end
    if os.getenv "OPSH_PROGRAMS" then
      local summary = "%d programs: %d false alarms; %d elements judged and %d not; %d of %d errors of 0.1%% caught"
      print(summary:format(COUNT, #totals.alarms, totals.judged, totals.unjudged, totals.caught, totals.faults))
    end
  end)

  it("pass float32 kernels of it in any order and form, forward and gradient", function()
    assert(#totals.alarms == 0, table.concat(totals.alarms, "\n\n", 1, math.min(#totals.alarms, 40)))
  end)

  it("judge nearly every element, and are narrow enough to matter", function()
    assert.is_true(totals.unjudged < 0.05 * totals.judged)
    assert.is_true(totals.caught > 0.9 * totals.faults)
  end)
end)
