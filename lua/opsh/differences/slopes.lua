-- Judges one input's gradient against finite differences: by elements, by directions, and as a whole Jacobian.

local check = require "opsh.core.check"
local compare = require "opsh.verdict.compare"
local lines = require "opsh.differences.lines"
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
---@class opsh.Comparison
---@field probe opsh.Probe
---@field claimed number
---@field allowance number
---@field expected number
---@field allowed number
---@field is_confirmed? boolean
---@field index? integer of the element, unless it is a direction

---Once this many elements are wrong by confirmed differences, the others need no confirming.
local MOST_CONFIRMED = 4

---@param context opsh.SlopeCheck
---@param comparison opsh.Comparison
---@return boolean agrees
local function weigh(context, comparison)
  local expected, allowed = probes.weigh(comparison.probe, context.weights, context.largest_weight)
  comparison.expected, comparison.allowed =
    expected, allowed + comparison.allowance + (context.rtol or 0) * math.abs(expected)
  return not (comparison.allowed < math.huge) or math.abs(comparison.claimed - expected) <= comparison.allowed
end

---@param context opsh.SlopeCheck
---@param comparison opsh.Comparison
---@return boolean agrees
local function weigh_confirmed(context, comparison)
  if not comparison.is_confirmed then
    comparison.is_confirmed = true
    probes.confirm(context.model, comparison.probe)
  end
  return weigh(context, comparison)
end

---@param context opsh.SlopeCheck
---@param comparison opsh.Comparison
---@return boolean
function slopes.agrees(context, comparison)
  return weigh(context, comparison) or weigh_confirmed(context, comparison)
end

---Both ends of the tensor and of its first and last rows, the largest claim, and others at random.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@return integer[]
local function choose_elements(context, claim)
  local count, chosen, seen = claim.input:numel(), {}, {}
  local function add(index)
    if not seen[index] then
      seen[index] = true
      table.insert(chosen, index)
    end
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
---@param comparisons table<integer, opsh.Comparison> by element
---@param count integer of the comparisons
---@return opsh.Verdict
local function compare_elements(claim, comparisons, count)
  local gradient = claim.gradient
  local expected, bound = tensors.zeros(gradient:numel()), tensors.full(gradient:numel(), math.huge)
  for index, comparison in pairs(comparisons) do
    expected:set(index, comparison.expected)
    bound:set(index, comparison.allowed)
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
---@return opsh.Comparison[]
local function judge_elements(context, claim, indices)
  local input, claimed = claim.input:reshape(-1), claim.gradient:reshape(-1)
  local typical, comparisons, by_element, confirmed = lines.typical_size(input), {}, {}, 0
  for i, index in ipairs(indices) do
    local probe = probes.measure(context.model, lines.along_element(input, index, typical))
    local comparison =
      { probe = probe, index = index, claimed = claimed:get(index), allowance = claim.allowance:get(index) }
    if not weigh(context, comparison) and confirmed < MOST_CONFIRMED and not weigh_confirmed(context, comparison) then
      confirmed = confirmed + 1
    end
    comparisons[i], by_element[index] = comparison, comparison
  end
  return compare_elements(claim, by_element, #indices), comparisons
end

---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param direction opsh.Tensor
---@param is_tied? boolean errors may then add up, so only gross ones count
---@return opsh.Comparison
---@return boolean agrees
local function try_direction(context, claim, direction, is_tied)
  local terms = tensors.where(direction:eq(0), 0, claim.gradient:reshape(-1):to "float64" * direction)
  local allowances = tensors.where(direction:eq(0), 0, claim.allowance * direction:abs())
  local comparison = {
    probe = probes.measure(context.model, lines.along_direction(claim.input:reshape(-1), direction)),
    claimed = terms:sum(),
    allowance = allowances:sum() + 2 * context.model.rounding * math.sqrt((terms * terms):sum()),
  }
  comparison.allowance = comparison.allowance + direction:abs():sum() * context.model.precision.underflow
  if is_tied then
    comparison.allowance = comparison.allowance + math.sqrt(context.model.rounding) * terms:abs():sum()
  end
  return comparison, slopes.agrees(context, comparison)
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
    local lower_half = tensors.where(positions:ge(low) & positions:lt(middle), direction, 0)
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
---@param comparisons opsh.Comparison[] added to
---@return opsh.Verdict? failure
local function judge_directions(context, claim, indices, comparisons)
  local input = claim.input:reshape(-1)
  local is_finite = claim.gradient:reshape(-1):isfinite()
  for _ = 1, context.effort.directions do
    local signs = tensors.where(is_finite, slopes.signed_random(context.random, { input:numel() }) / 2, 0)
    local direction = lines.direction(input, signs, lines.typical_size(input))
    local comparison, agrees = try_direction(context, claim, direction)
    if not agrees then
      local culprit = find_culprit(context, claim, direction)
      local located = judge_elements(context, claim, { culprit, table.unpack(indices) })
      local summary = "%s (%s) differs from finite differences along a random direction: got %.9g, expected %.9g, "
        .. "allowed %.2g"
      local described = values.describe(claim.gradient)
      return located.status == "failed" and located
        or verdicts.failed(
          "values",
          summary,
          claim.name,
          described,
          comparison.claimed,
          comparison.expected,
          comparison.allowed
        )
    end
    comparisons[#comparisons + 1] = comparison
  end
end

---At a tie, any way of sharing out the gradient is right, but the shares must still add up.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param comparisons opsh.Comparison[] added to
---@return opsh.Verdict? failure
local function judge_ties(context, claim, comparisons)
  local has_kink = false
  for _, comparison in ipairs(comparisons) do
    has_kink = has_kink or comparison.probe.common == math.huge
  end
  if not (has_kink and claim.gradient:isfinite():all()) then
    return nil
  end
  local comparison, agrees = try_direction(context, claim, lines.tied_direction(claim.input:reshape(-1)), true)
  comparisons[#comparisons + 1] = comparison
  local summary = "%s (%s) is wrong at tied elements: moved together, they change the outputs at a rate of %.6g,\n"
    .. "but their gradients add up to %.6g"
  return not agrees
      and verdicts.failed(
        "values",
        summary,
        claim.name,
        values.describe(claim.gradient),
        comparison.expected,
        comparison.claimed
      )
    or nil
end

---At a kink either side's slope is right, but NaN is neither.
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param comparisons opsh.Comparison[] of single elements
---@return opsh.Verdict? failure
local function judge_kinks(context, claim, comparisons)
  for _, comparison in ipairs(comparisons) do
    if comparison.claimed ~= comparison.claimed and probes.has_two_slopes(context.model, comparison.probe.line) then
      local element = values.shape_text(values.unravel(claim.gradient:shape(), comparison.index))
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
---@param comparisons opsh.Comparison[] one for each element, in order
---@return opsh.Verdict? failure
local function judge_jacobian(context, claim, comparisons)
  local jacobian = claim.jacobian --[[@as opsh.Tensor]]
  local function tolerance_of(probe)
    return { bound = probe.allowances, atol = probe.common, rtol = context.rtol }
  end
  for i, comparison in ipairs(comparisons) do
    local row, probe = jacobian:slice(0, i - 1, i):reshape(-1), comparison.probe
    if probe.common < math.huge and check.tally(row, probe.slope, tolerance_of(probe)) > 0 then
      weigh_confirmed(context, comparison)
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

---Whether a gradient of zeros would have failed, by confirmed differences.
---@param context opsh.SlopeCheck
---@param comparisons opsh.Comparison[]
---@return boolean
local function rules_out_zeros(context, comparisons)
  local clear = {}
  for _, comparison in ipairs(comparisons) do
    if math.abs(comparison.expected) > comparison.allowed then
      table.insert(clear, comparison)
    end
  end
  table.sort(clear, function(a, b)
    return a.allowed / math.abs(a.expected) < b.allowed / math.abs(b.expected)
  end)
  for i = 1, math.min(#clear, MOST_CONFIRMED) do
    weigh_confirmed(context, clear[i])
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
---@return opsh.Comparison[]? comparisons of single elements, if it passed
function slopes.judge(context, claim)
  local indices = choose_elements(context, claim)
  local verdict, comparisons = judge_elements(context, claim, indices)
  local failure = verdict.status == "failed" and verdict
    or judge_kinks(context, claim, comparisons)
    or claim.jacobian and judge_jacobian(context, claim, comparisons)
    or #indices < claim.input:numel() and judge_directions(context, claim, indices, comparisons)
    or judge_ties(context, claim, comparisons)
  if failure then
    return failure
  end
  verdict.evidence = { [claim.name:match "^[^[]*"] = context.is_proven or rules_out_zeros(context, comparisons) }
  return verdict, table.move(comparisons, 1, #indices, 1, {})
end

return slopes
