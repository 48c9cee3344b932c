local judge = require "opsh.timing.judge"
local statistics = require "opsh.timing.statistics"
local summary = require "opsh.timing.summary"

-- `scale(series, round, turn)` may stretch each recorded sample.
local function recorded(name, scale)
  local rounds = {}
  for line in io.lines(("lua/test/fixtures/timing-%s.txt"):format(name)) do
    local number, series, text = line:match "^(%d+) (%a+) (.*)"
    if number then
      number = tonumber(number)
      rounds[number] = rounds[number] or { loads = {} }
      local samples = {}
      for sample in text:gmatch "%d+" do
        samples[#samples + 1] = sample * 1e-9 * (scale and scale(series, number, #samples + 1) or 1)
      end
      (series == "kernel" and rounds[number] or rounds[number].loads)[series] = samples
    end
  end
  return rounds
end

local function only(wanted, factor)
  return function(series)
    return series == wanted and factor
  end
end

local first = summary.of(recorded "first")
local BASELINE = { seconds = first.seconds.median, calibration = first.loads }

local function against_baseline(rounds)
  return judge.by_baseline(summary.of(rounds), BASELINE, 1.1)
end

local function against_first(rounds, limit)
  for number, round in ipairs(recorded "first") do
    rounds[number].against = round.kernel
  end
  return judge.by_other_kernel(summary.of(rounds), limit or 1.1)
end

describe("timing statistics", function()
  it("are order statistics", function()
    assert.equal(100, statistics.median { 100, 99, 101, 100, 900 })
    assert.equal(2.5, statistics.median { 4, 1, 3, 2 })
    assert.equal(0.01, statistics.spread { 100, 99, 101, 100, 900 })
    assert.equal(1.75, statistics.quantile({ 4, 1, 3, 2 }, 0.25))
  end)

  it("bound the median as the binomial distribution says", function()
    for count, rank in pairs { [1] = 1, [5] = 1, [7] = 1, [8] = 2, [10] = 2, [11] = 3, [20] = 6, [100] = 41 } do
      local samples = {}
      for i = 1, count do
        samples[i] = count + 1 - i
      end
      assert.same({ rank, count + 1 - rank }, { statistics.interval(samples) }, count)
    end
  end)
end)

describe("a timing verdict", function()
  it("passes unchanged code, though some turns took 20 times as long", function()
    assert.is_true(judge.is_steady(first))
    for _, judgement in ipairs { against_baseline(recorded "again"), against_first(recorded "again") } do
      assert.same({ "passed", false }, { judgement.status, judgement.is_improved })
      assert.near(1, judgement.ratio.median, 0.005)
    end
  end)

  it("is not moved by one outlier", function()
    local rounds = recorded "again"
    for _, round in ipairs(rounds) do
      round.kernel = { 100, 99, 101, 100, 900 }
    end
    assert.equal("passed", judge.by_baseline(summary.of(rounds), { seconds = 100, calibration = {} }, 1.1).status)
  end)

  it("outvotes one unlucky process", function()
    local rounds = recorded("again", function(series, round)
      return series == "kernel" and round == 3 and 1.5
    end)
    assert.equal("passed", against_baseline(rounds).status)
  end)

  it("fails a slowdown past the limit, and reports an improvement", function()
    for _, judged in ipairs { against_baseline, against_first } do
      for factor, status in pairs { [1.05] = "passed", [1.2] = "failed", [1.5] = "failed" } do
        assert.equal(status, judged(recorded("again", only("kernel", factor))).status, factor)
      end
      assert.is_true(judged(recorded("again", only("kernel", 0.8))).is_improved)
    end
    assert.equal("failed", against_first(recorded "again", 0.9).status)
  end)

  it("leaves out the turns in which the machine was disturbed", function()
    local rounds = recorded("again", function(_, _, turn)
      return turn > 4 and 1.6
    end)
    assert.equal("passed", against_baseline(rounds).status)
  end)

  it("is reached far from the limit, though only one round was calm", function()
    local function status(slowdown, limit)
      local rounds = recorded("again", function(series, round)
        return (round > 1 and 1 + round / 4 or 1) * (series == "kernel" and slowdown or 1)
      end)
      return judge.by_baseline(summary.of(rounds), BASELINE, limit).status
    end
    assert.equal("passed", status(1, 3))
    assert.equal("inconclusive", status(1, 1.1))
    assert.equal("inconclusive", status(1.2, 1.1))
  end)

  it("is inconclusive while the processes disagree, or are too few", function()
    local split = recorded("again", function(series, round)
      return series == "kernel" and round % 2 == 0 and 1.3
    end)
    assert.equal("inconclusive", against_baseline(split).status)
    assert.is_false(judge.is_steady(summary.of(split)))
    assert.equal("inconclusive", against_baseline({ table.unpack(recorded "again", 1, 2) }).status)
    local slow = recorded("again", only("kernel", 2))
    assert.equal("inconclusive", against_baseline({ table.unpack(slow, 1, 4) }).status)
  end)

  it("blames no kernel for a slower machine, and lets none hide behind a faster one", function()
    local slower = against_baseline(recorded("again", function()
      return 1.3
    end))
    assert.equal("inconclusive", slower.status)
    assert.near(1.3, slower.change, 0.01)
    local faster = against_baseline(recorded("again", only("clock", 0.8)))
    assert.same({ "inconclusive", "clock" }, { faster.status, faster.load })
    local beyond = recorded("again", function(series)
      return series == "kernel" and 2 or 1.3
    end)
    assert.equal("failed", against_baseline(beyond).status)
  end)
end)
