-- The whole Jacobian at once, for a model that can `vary` in C. It can only pass a gradient: otherwise the probes are
-- taken again one by one, with a step for each, and that gives the report.

local check = require "opsh.core.check"
local lines = require "opsh.differences.lines"
local probes = require "opsh.differences.probe"
local tensors = require "opsh.core.tensor"

local screen = {}

---Tried in turn, as shares of each element's size.
local STEPS = { 2 ^ -16, 2 ^ -21, 2 ^ -11 }
---The differences must be this exact, relative to the slopes.
local MOST_UNCERTAINTY = 1e-5
local MOST_ENTRIES = 1 << 20
---How far the tuned kernel may lie from the reference, beyond their bounds.
local TUNED_RTOL = 1e-12

---The probes run on the tuned float64 kernel, so one of them is held to the reference.
---@param context opsh.SlopeCheck
---@param input opsh.Tensor flat
---@param replacement number for its last element
---@param rows opsh.Tensor
---@return boolean
local function matches_reference(context, input, replacement, rows)
  local last = input:numel() - 1
  local value = input:get(last)
  input:set(last, replacement)
  local ok, expected = pcall(context.model.evaluate)
  input:set(last, value)
  local row = rows:slice(0, rows:size(0) - 1):reshape(-1)
  return ok and check.tally(row, expected, { bound = context.model.noise * 2, rtol = TUNED_RTOL }) == 0
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param wide { call: opsh.Call, input: string, output: string } the call in float64
---@return opsh.Verdict? nil if it cannot say
function screen.judge(context, claim, wide)
  local input = claim.input:reshape(-1)
  if input:numel() * context.model.base:numel() > MOST_ENTRIES or context.rtol then
    return nil
  end
  local typical = lines.typical_size(input)
  local sizes = 2 ^ (input:abs():maximum(typical):log() / math.log(2)):floor()
  for _, step in ipairs(STEPS) do
    local steps, call = sizes * step, wide.call
    local points = input:reshape { -1, 1 } + steps:reshape { -1, 1 } * tensors.construct(nil, probes.OFFSETS)
    local moved = context.model.vary(call.op.handle, "tuned", call.inputs, call.attrs, wide.input, points, wide.output)
    if not (moved and matches_reference(context, input, points:get(input:numel() - 1, 3), moved)) then
      return nil
    end
    local found = check.screen(context.model, {
      moved = moved,
      steps = steps,
      scale = typical,
      weights = context.weights,
      largest_weight = context.largest_weight,
      claimed = claim.gradient:to "float64",
      allowance = claim.allowance,
      jacobian = claim.jacobian and claim.jacobian:to "float64",
    })
    if not found.agrees then
      return nil
    elseif found.uncertainty <= MOST_UNCERTAINTY * found.signal and found.clearest > 1 then
      local evidence = { [claim.name] = true }
      return {
        status = "passed",
        evidence = evidence,
        worst_error = found.worst_error,
        tolerance_used = found.worst_share,
      }
    end
  end
end

return screen
