-- The cases that goal.lua runs. Those named "slowed" do 20% more work than their baselines or rivals did.

local library = native.load "kernels.c"
local PARAMETERS = "const float *x, float *out, int64_t count, int64_t percent"
local LARGE = 1 << 24
local slowed = os.getenv "OPSH_GOAL_ACCEPTING" and 100 or 120

local compute = library:fn(("void compute(%s)"):format(PARAMETERS))
local memory = library:fn(("void memory(%s, const uint64_t *words, int64_t size)"):format(PARAMETERS))
local tiny = library:fn(("void tiny(%s)"):format(PARAMETERS))
local words

local function stream(x, out, count, percent)
  memory(x, out, count, percent, words, LARGE)
end

local function declare(title, work, count)
  for name, percent in pairs { [title] = 100, [title .. " unchanged"] = 100, [title .. " slowed"] = slowed } do
    kernel "reverse" {
      name = name,
      run = function(t)
        work(t.X, t.Out, t.X:numel(), percent)
      end,
    }
  end
  local function inputs()
    words = work == stream and ones({ LARGE }, "uint64") or nil
    return { X = randn({ 1, count }, "float32") }
  end
  for _, way in ipairs { "baseline", "against" } do
    for _, change in ipairs { "unchanged", "slowed" } do
      timing(("%s, %s, %s"):format(title, way, change)) {
        inputs = inputs,
        attrs = { axis = 0 },
        kernel = title .. " " .. change,
        against = way == "against" and title or nil,
      }
    end
  end
end

spec "reverse"
declare("compute-bound", compute, 1024)
declare("memory-bound", stream, 32)
declare("sub-microsecond", tiny, 32)

spec "inverse"
timing "threaded, baseline, unchanged" {
  kernel = "tuned",
  inputs = { Input = randn({ 10000, 4, 4 }, "float32") + eye(4, "float32") * 8 },
}
