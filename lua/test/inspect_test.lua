local shell = require "shell"

local function output_of(code)
  local folder <close> = shell.folder()
  return (select(2, folder:opsh("-e", code)))
end

describe("heatmap", function()
  it("shades from the lowest value to the highest, and marks what is not finite", function()
    assert.equal(
      "float64 [2, 3]\n0 |..++@@|\n1 |NNII..|\n-1e+308 .,:-=+*#%@ 1e+308; N is NaN, I is infinite\n",
      output_of "heatmap { { -1e308, 0, 1e308 }, { 0 / 0, -1 / 0, -1e308 } }"
    )
  end)

  it("keeps an outlier on either side when it pools", function()
    local output = output_of "t = zeros { 1, 6400 } t:set(0, 0, -5) t:set(0, 6399, 5) heatmap(t)"
    shell.holds(output, "pooled to 1 by 64", "|." .. ("+"):rep(62) .. "@|")
  end)

  it("takes any tensor and refuses the rest", function()
    local output = output_of "heatmap(zeros { 0, 2 }) heatmap(tensor(true)) heatmap { 0 / 0 } heatmap 'x'"
    shell.holds(output, "no elements", "bool []", "no finite value", "heatmap takes a tensor, got a Lua string")
  end)
end)

describe("diff", function()
  it("tells equal from close from different", function()
    assert.equal("no differences in float64 [2]\n", output_of "diff({ 0 / 0, 1 / 0 }, { 0 / 0, 1 / 0 })")
    shell.holds(output_of "diff({ 1, 2 }, { 1, 2 + 1e-12 })", "close: 1 of 2 elements differ")
    shell.holds(output_of "diff(zeros { 2, 3 }, { { 0, 0, 0 }, { 0, 0, 4 } })", "1 of 6", "[1, 2]", "1 |....@@|")
    shell.holds(output_of "diff({ 1, 2 }, { 1, 2.1 }, { atol = 0.2 })", "close")
  end)

  it("misses no difference of integers, shape, dtype or LoD", function()
    shell.holds(output_of "diff(tensor({ 1, 1 << 60 }, 'int64'), { 1, (1 << 60) + 1 })", "1 of 2", "|..@@|")
    shell.holds(output_of "diff(eye(2), eye(3))", "the shapes differ")
    shell.holds(output_of "diff(eye(2), eye(2, 'float16'))", "the dtypes differ")
    shell.holds(output_of "diff(eye(2), eye(2):with_lengths { { 1, 1 } })", "LoD")
  end)

  it("goes through arrays and tables", function()
    local output = output_of "diff({ A = array { eye(1) }, B = eye(1) }, { A = array { eye(1), eye(1) } }) diff(eye(1))"
    shell.holds(output, "A: 0: no differences", "1: only in the second", "B: only in the first", "diff takes two")
  end)
end)

describe("timeit", function()
  it("passes its arguments on and returns seconds", function()
    local output = output_of "print(timeit(function(x) seen = x end, 'passed') > 0, seen) timeit(eye(2))"
    shell.holds(output, " per call (the median of ", "true\tpassed", "timeit takes a function, got float64 [2, 2]")
  end)
end)

describe("the prompt after a failure", function()
  it("suggests the call that shows a wrong gradient", function()
    local folder <close> = shell.folder {
      ["a.lua"] = [[
        kernel "inverse" { name = "k", run = function(t) return ops.inverse(t.Input) end }
        kernel "inverse_grad" { name = "k", run = function(t) return -ops.inverse_grad(t.Output, t.dOutput) end }
        spec "inverse"
        gradient "g" { inputs = { Input = eye(2) }, kernel = "k" }]],
    }
    local suggested = select(2, folder:opsh("-i", "a.lua")):match "Try (diff.-)%.\n"
    folder:write("typed", suggested)
    shell.holds(select(2, folder:sh "opsh -i a.lua <typed"), "dInput", "4 of 4")
  end)
end)
