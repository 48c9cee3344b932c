-- `opsh -i SPEC`: puts the tensors of the first failure in global variables.
--
-- Workers do not send their tensors back, so the case is planned and run once more, again in a worker.

local common = require "opsh.cases.common"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local workers = require "opsh.sandbox.worker"

local failure = {}

local VARIABLES = { "inputs", "attrs", "outputs", "expected" }

---@class opsh.Failure
---@field kind string of the case or, for a sweep, of its check that failed
---@field id string
---@field op string
---@field kernel? string
---@field report string
---@field inputs? opsh.Values
---@field attrs? opsh.Attrs
---@field outputs? opsh.Values
---@field expected? opsh.Values

---@param case opsh.Case
---@param work fun(): any
---@return any result nil if it raised an error or crashed
local function as_in_the_run(case, work)
  return (
    workers.isolate(function()
      assert(require("opsh.core.lfs").chdir(case.folder or "."))
      require("opsh.spec.declare").seed(case)
      return work()
    end)
  )
end

---@param case opsh.Case
---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Values?
local function expectation(case, call, kernel)
  local oracles = require "opsh.oracle"
  local expected = oracles.outputs(oracles.consult(call, kernel))
  for name, written in pairs(case.given.expect or {}) do
    local is_plain = type(written) ~= "userdata" and tensors.is_tensor(call.outputs[name])
    expected[name] = is_plain and require("opsh.verdict.compare").from_plain(written, call.outputs[name]) or written
  end
  return next(expected) and expected
end

---@param found opsh.Failure with its inputs
---@param case opsh.Case
---@param outcome opsh.Verdict
local function add_results(found, case, outcome)
  local op = registry.ops[found.op]
  local kernel = registry.kernel(op, outcome.kernel) or registry.REFERENCE
  local function plan()
    local adapt = require "opsh.contract.adapt"
    -- What a case expects is the result of a sum that starts from zero.
    return assert((case.given.expect and adapt.plan_from_zero or adapt.plan)(kernel, op, found.inputs, found.attrs))
  end
  found.expected = as_in_the_run(case, function()
    return expectation(case, plan(), kernel)
  end)
  -- A kernel that crashed or hung has no outputs to give.
  found.outputs = outcome.category ~= "accident"
      and as_in_the_run(case, function()
        return require("opsh.contract.guarded").once(kernel, plan()).outputs
      end)
    or nil
end

---@param case opsh.Case
---@param outcome opsh.Verdict
---@param options opsh.Options
---@return opsh.Failure
local function recover(case, outcome, options)
  local found = { id = case.id, op = case.op, kernel = outcome.kernel, report = table.concat(outcome.lines, "\n") }
  found = fields.merge(found, { attrs = case.given.attrs, kind = case.kind }, outcome.counterexample)
  found = fields.merge(found, outcome.gradient_call)
  found.inputs = found.inputs
    or case.given.inputs and as_in_the_run(case, function()
      return common.inputs(case)
    end)
  if found.inputs then
    found.attrs = found.attrs or {}
    add_results(found, case, outcome)
  end
  if case.kind == "golden" and outcome.is_acceptable and outcome.category ~= "inputs" then
    local store <close> = require("opsh.store.goldens").open(options.db)
    found.expected = (store:get(case.id) or {}).outputs or found.expected
  end
  return found
end

---@param summary opsh.Summary
---@param count integer of the cases, whose results come first
---@return integer? index of the case
---@return opsh.Verdict? outcome
local function first_failure(summary, count)
  for _, status in ipairs { "failed", "inconclusive" } do
    for index = 1, count do
      for _, outcome in ipairs(summary.results[index].outcomes) do
        if outcome.status == status then
          return index, outcome --[[@as opsh.Verdict]]
        end
      end
    end
  end
end

---@param found opsh.Failure
---@param outcome opsh.Verdict
---@return string? what to type next
local function hint(found, outcome)
  if not (found.outputs and found.expected) or outcome.timing then
    return nil
  end
  return "diff(outputs, expected)"
end

---@param found opsh.Failure
---@param next_step? string
local function announce(found, next_step)
  local line = require("opsh.report.text").line
  print(line(("`failure` is %s%s"):format(found.id, found.kernel and (" [%s]"):format(found.kernel) or "")))
  for _, variable in ipairs(VARIABLES) do
    for _, name in ipairs(fields.sorted_keys(found[variable] or {})) do
      local value = found[variable][name]
      local text = type(value) == "userdata" and values.describe(value) or require("opsh.repl.show").literal(value)
      print(("  %-22s %s"):format(variable .. "." .. line(tostring(name)), text))
    end
  end
  if next_step then
    print(("Try %s."):format(line(next_step)))
  end
end

---The prompt is about the spec that failed, or else the last one.
---@param summary opsh.Summary
---@param cases opsh.CaseOutline[]
---@param status integer of the run
---@return opsh.Order
function failure.order(summary, cases, status)
  local index, outcome = first_failure(summary, #cases)
  local case = cases[index or #cases]
  return fields.merge(
    case.spec.order,
    { role = "prompt", prompt = { id = case.id, outcome = outcome, status = status } }
  )
end

---@param order opsh.Order
---@param options opsh.Options
---@return opsh.Case
local function load_case(order, options)
  local process = require "opsh.core.process"
  process.forbid_exit("the spec did not load again", 2)
  local ok, cases = pcall(require("opsh.spec.load").spec, order.files, options)
  process.forbid_exit(nil, 2)
  for _, case in ipairs(ok and cases or error(cases, 0)) do
    if case.id == order.prompt.id then
      return case
    end
  end
  error("the spec declared other cases when it was loaded again", 0)
end

---Loads the spec into this process, which brings its operators and kernels into sight.
---@param order opsh.Order
---@param options opsh.Options
---@return string? subject the operator that the case was about
function failure.expose(order, options)
  local case, outcome = load_case(order, options), order.prompt.outcome
  registry.enter(registry.new_scope(case.scope))
  if outcome then
    local found = recover(case, outcome, options)
    rawset(_G, "failure", found)
    for _, variable in ipairs(VARIABLES) do
      rawset(_G, variable, found[variable])
    end
    announce(found, hint(found, outcome))
  end
  return case.operator and case.op
end

return failure
