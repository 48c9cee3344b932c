-- Judges one input's gradient against finite differences: by elements, by directions, and as a whole Jacobian.

local check = require "opsh.core.check"
local compare = require "opsh.verdict.compare"
local probes = require "opsh.differences.probe"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local slopes = {}

---How much to check. Work is counted in elements that the reference reads and writes.
---@class opsh.Effort
---@field jacobian integer the most inputs, and the most outputs, of a whole Jacobian
---@field all_elements integer the most work for which every element is probed
---@field samples integer elements drawn otherwise
---@field directions integer
---@field rescalings integer calls with weights of other scales

---One input tensor's gradient, as the kernel gave it.
---@class opsh.Claim
---@field name string
---@field input opsh.Tensor float64; the model reads it
---@field gradient opsh.Tensor for the weights
---@field allowance opsh.Tensor flat: more error allowed in each element
---@field jacobian? opsh.Tensor a row for each input element, a column for each output element

---@class opsh.SlopeCheck
---@field model opsh.Model
---@field weights opsh.Tensor flat: the gradient of the outputs
---@field largest_weight number
---@field effort opsh.Effort
---@field random opsh.Random
---@field work integer of one evaluation
---@field is_proven? boolean zeros are already known to fail
---@field rtol? number

---One comparison of a number that the kernel claims with a probe.
---@class opsh.Trial
---@field probe opsh.Probe
---@field claimed number
---@field allowance number
---@field expected number
---@field allowed number
---@field is_final? boolean
---@field index? integer of the element, unless it is a direction

---Once this many elements are wrong even at second look, the others are believed at first.
local MOST_CONFIRMED = 4

---@param context opsh.SlopeCheck
---@param trial opsh.Trial
---@return boolean agrees
local function weigh(context, trial)
  local expected, allowed = probes.weigh(trial.probe, context.weights, context.largest_weight)
  trial.expected, trial.allowed = expected, allowed + trial.allowance + (context.rtol or 0) * math.abs(expected)
  return not (trial.allowed < math.huge) or math.abs(trial.claimed - expected) <= trial.allowed
end

---@param context opsh.SlopeCheck
---@param trial opsh.Trial
---@return boolean agrees
local function weigh_again(context, trial)
  if not trial.is_final then
    trial.is_final = true
    probes.reconsider(context.model, trial.probe)
  end
  return weigh(context, trial)
end

---@param context opsh.SlopeCheck
---@param trial opsh.Trial
---@return boolean
function slopes.agrees(context, trial)
  return weigh(context, trial) or weigh_again(context, trial)
end

---Both ends of the tensor and of its first and last rows, the largest claim, and others at random.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@return integer[]
local function choose_elements(context, claim)
  local count, chosen, seen = claim.input:numel(), {}, {}
  local function add(index)
    chosen[#chosen + 1], seen[index] = not seen[index] and index or nil, true
  end
  if claim.jacobian or count * context.work <= context.effort.all_elements or count <= context.effort.samples then
    for index = 0, count - 1 do
      add(index)
    end
    return chosen
  end
  local row, sizes = claim.input:size(-1), claim.gradient:to("float64"):abs()
  local favourites = { count - 1, 0, sizes:argmax(), row - 1, count - row, count - 2 }
  for i = 1, context.effort.samples do
    add(favourites[i] or context.random:int(0, count - 1))
  end
  return chosen
end

---@param claim opsh.Claim
---@param trials table<integer, opsh.Trial> by element
---@param count integer of the trials
---@return opsh.Verdict
local function compare_elements(claim, trials, count)
  local gradient = claim.gradient
  local expected, bound = tensors.zeros(gradient:numel()), tensors.full(gradient:numel(), math.huge)
  for index, trial in pairs(trials) do
    expected:set(index, trial.expected)
    bound:set(index, trial.allowed)
  end
  local origin = count < gradient:numel() and ("finite differences (%d were probed)"):format(count)
    or "finite differences"
  local value, tolerance = expected:reshape(gradient:shape()), { bound = bound }
  return compare.value(claim.name, gradient, { value = value, like = gradient, tolerance = tolerance, origin = origin })
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param indices integer[]
---@return opsh.Verdict
---@return opsh.Trial[]
local function judge_elements(context, claim, indices)
  local input, claimed = claim.input:reshape(-1), claim.gradient:reshape(-1)
  local typical, trials, by_element, confirmed = probes.typical_size(input), {}, {}, 0
  for i, index in ipairs(indices) do
    local probe = probes.measure(context.model, probes.element_line(input, index, typical))
    local trial = { probe = probe, index = index, claimed = claimed:get(index), allowance = claim.allowance:get(index) }
    if not weigh(context, trial) and confirmed < MOST_CONFIRMED and not weigh_again(context, trial) then
      confirmed = confirmed + 1
    end
    trials[i], by_element[index] = trial, trial
  end
  return compare_elements(claim, by_element, #indices), trials
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param direction opsh.Tensor
---@param is_tied? boolean errors may then add up, so only gross ones count
---@return opsh.Trial
---@return boolean agrees
local function try_direction(context, claim, direction, is_tied)
  local terms = tensors.where(direction:eq(0), 0, claim.gradient:reshape(-1):to "float64" * direction)
  local allowances = tensors.where(direction:eq(0), 0, claim.allowance * direction:abs())
  local trial = {
    probe = probes.measure(context.model, probes.dense_line(claim.input:reshape(-1), direction)),
    claimed = terms:sum(),
    allowance = allowances:sum() + 2 * context.model.rounding * math.sqrt((terms * terms):sum()),
  }
  trial.allowance = trial.allowance + direction:abs():sum() * context.model.precision.underflow
  if is_tied then
    trial.allowance = trial.allowance + math.sqrt(context.model.rounding) * terms:abs():sum()
  end
  return trial, slopes.agrees(context, trial)
end

---Halves a direction along which the gradient is wrong, down to one element.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param direction opsh.Tensor
---@return integer
local function find_culprit(context, claim, direction)
  local positions, low, high = tensors.arange(direction:numel()), 0, direction:numel()
  while high - low > 1 do
    local middle = (low + high) // 2
    local lower_half = tensors.where(positions:ge(low):minimum(positions:lt(middle)), direction, 0)
    if select(2, try_direction(context, claim, lower_half)) then
      low = middle
    else
      high = middle
    end
  end
  return low
end

---Directions reach every element at once, so they find what sampling misses.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param indices integer[] already probed
---@param trials opsh.Trial[] added to
---@return opsh.Verdict? failure
local function judge_directions(context, claim, indices, trials)
  local input = claim.input:reshape(-1)
  local is_finite = claim.gradient:reshape(-1):isfinite()
  for _ = 1, context.effort.directions do
    local signs = tensors.where(is_finite, slopes.signed_random(context.random, { input:numel() }) / 2, 0)
    local direction = probes.direction(input, signs, probes.typical_size(input))
    local trial, agrees = try_direction(context, claim, direction)
    if not agrees then
      local culprit = find_culprit(context, claim, direction)
      local located = judge_elements(context, claim, { culprit, table.unpack(indices) })
      local summary = "%s (%s) differs from finite differences along a random direction: got %.9g, expected %.9g, "
        .. "allowed %.2g"
      local described = values.describe(claim.gradient)
      return located.status == "failed" and located
        or verdicts.failed("values", summary, claim.name, described, trial.claimed, trial.expected, trial.allowed)
    end
    trials[#trials + 1] = trial
  end
end

---At a tie, any way of sharing out the gradient is right, but the shares must still add up.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param trials opsh.Trial[] added to
---@return opsh.Verdict? failure
local function judge_ties(context, claim, trials)
  local has_kink = false
  for _, trial in ipairs(trials) do
    has_kink = has_kink or trial.probe.floor == math.huge
  end
  if not (has_kink and claim.gradient:isfinite():all()) then
    return nil
  end
  local trial, agrees = try_direction(context, claim, probes.tied_direction(claim.input:reshape(-1)), true)
  trials[#trials + 1] = trial
  local summary = "%s (%s) is wrong at tied elements: moved together, they change the outputs at a rate of %.6g,\n"
    .. "but their gradients add up to %.6g"
  return not agrees
      and verdicts.failed("values", summary, claim.name, values.describe(claim.gradient), trial.expected, trial.claimed)
    or nil
end

---At a kink either side's slope is right, but NaN is neither.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param trials opsh.Trial[] of single elements
---@return opsh.Verdict? failure
local function judge_kinks(context, claim, trials)
  for _, trial in ipairs(trials) do
    if trial.claimed ~= trial.claimed and probes.has_two_slopes(context.model, trial.probe.line) then
      local element = values.shape_text(values.unravel(claim.gradient:shape(), trial.index))
      return verdicts.failed(
        "values",
        "%s%s is NaN at a kink, where both sides have a finite slope",
        claim.name,
        element
      )
    end
  end
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param trials opsh.Trial[] one for each element, in order
---@return opsh.Verdict? failure
local function judge_jacobian(context, claim, trials)
  local jacobian = claim.jacobian --[[@as opsh.Tensor]]
  local function tolerance_of(probe)
    return { bound = probe.slack, atol = probe.floor, rtol = context.rtol }
  end
  for i, trial in ipairs(trials) do
    local row, probe = jacobian:slice(0, i - 1, i):reshape(-1), trial.probe
    if probe.floor < math.huge and check.tally(row, probe.slope, tolerance_of(probe)) > 0 then
      weigh_again(context, trial)
      local element = values.shape_text(values.unravel(claim.gradient:shape(), i - 1))
      local name = ("%s%s, for a one-hot output gradient at each flat index"):format(claim.name, element)
      local expectation =
        { value = probe.slope, like = row, tolerance = tolerance_of(probe), origin = "finite differences" }
      local verdict = compare.value(name, row, expectation)
      if verdict.status == "failed" then
        return verdict
      end
    end
  end
end

---Whether a gradient of zeros would have failed, even at second look.
---@param context opsh.SlopeCheck
---@param trials opsh.Trial[]
---@return boolean
local function rules_out_zeros(context, trials)
  local clear = {}
  for _, trial in ipairs(trials) do
    clear[#clear + 1] = math.abs(trial.expected) > trial.allowed and trial or nil
  end
  table.sort(clear, function(a, b)
    return a.allowed / math.abs(a.expected) < b.allowed / math.abs(b.expected)
  end)
  for i = 1, math.min(#clear, MOST_CONFIRMED) do
    weigh_again(context, clear[i])
    if math.abs(clear[i].expected) > clear[i].allowed then
      return true
    end
  end
  return false
end

---Sizes from 0.5 to 2 under random signs: no element can hide, and none cancels another by design.
---@param random opsh.Random
---@param shape integer[]
---@return opsh.Tensor
function slopes.signed_random(random, shape)
  local uniform = random:rand(shape) * 3 - 1.5
  return uniform + tensors.where(uniform:lt(0), -0.5, 0.5)
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@return opsh.Verdict
---@return opsh.Trial[]? trials of single elements, if it passed
function slopes.judge(context, claim)
  local indices = choose_elements(context, claim)
  local verdict, trials = judge_elements(context, claim, indices)
  local failure = verdict.status == "failed" and verdict
    or judge_kinks(context, claim, trials)
    or claim.jacobian and judge_jacobian(context, claim, trials)
    or #indices < claim.input:numel() and judge_directions(context, claim, indices, trials)
    or judge_ties(context, claim, trials)
  if failure then
    return failure
  end
  verdict.evidence = { [claim.name:match "^[^[]*"] = context.is_proven or rules_out_zeros(context, trials) }
  return verdict, table.move(trials, 1, #indices, 1, {})
end

return slopes
