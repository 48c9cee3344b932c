-- The words of a spec file: `spec`, and one for each kind of case.

local fields = require "opsh.fields"
local kinds = require "opsh.spec.kinds"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"

local declare = {}

---@class opsh.Case: opsh.Place
---@field id string
---@field op string
---@field kind string
---@field name string
---@field skip? string
---@field given table its fields, as written
---@field operator opsh.Operator nil only for a test
---@field tolerance? opsh.StatedTolerance
---@field seed string
---@field kernels? opsh.Kernel[] nil if it runs none
---@field scope opsh.Scope
---@field folder? string where its relative paths start
---@field spec? string the file that was loaded; `file` may be one that it included

---Takes the cases of one file, or those typed at the prompt.
---@class opsh.Collector
---@field seed integer
---@field add fun(case: opsh.Case)
---@field subject? string
---@field subject_place? opsh.Place
---@field pending? opsh.Case named, and still waiting for its table
---@field outer_random? opsh.Random

---@type opsh.Collector?
local collector

local case_random = tensors.random(0)

---Directs the cases declared from now on.
---@param new? opsh.Collector
function declare.collect(new)
  collector = new
end

---Seeds the generators as naming the case did.
---@param case opsh.Case
function declare.seed(case)
  tensors.seed(case.seed)
  math.randomseed(require("opsh.core.check").digest(case.seed))
end

---@param word string
---@return opsh.Collector
local function current_collector(word)
  if not collector then
    source.raise(nil, "`%s` belongs at the top level of a spec, which runs as: opsh FILE", word)
  end
  return collector --[[@as opsh.Collector]]
end

---@param active opsh.Collector
local function settle_pending(active)
  local case = active.pending
  if case then
    active.pending = nil
    tensors.swap_random(active.outer_random)
  end
  return case
end

---A case without its table would check nothing.
---@param active opsh.Collector
function declare.check_complete(active)
  local case = settle_pending(active)
  if case then
    local body = case.kind == "test" and "(function() ... end)" or "{ ... }"
    source.raise(case, '%s "%s" checks nothing: it needs a body, %s', case.kind, case.name, body)
  end
end

---@param name string
function declare.spec(name)
  local active = current_collector "spec"
  if type(name) ~= "string" then
    source.raise(nil, 'spec takes the name of an operator: spec "inverse"')
  end
  declare.check_complete(active)
  active.subject, active.subject_place = name, source.here()
end

---An unknown name is allowed only in a `raises` case that expects to hear of it.
---@param case opsh.Case
---@param given table
---@param valid string[]
---@param what string
function declare.check_names(case, given, valid, what)
  local expected_text = case.kind == "raises" and (case.given.message or case.given.pattern) or ""
  for key in pairs(given) do
    if not (expected_text:find(tostring(key), 1, true) or expected_text:lower():find "unknown") then
      fields.check_word(key, valid, what, case)
    end
  end
end

---What stands in a list under a name, after a nil or a second time would be ignored.
---@param case opsh.Case
---@param field string
local function check_list(case, field)
  local list, length, is_listed = case.given[field], 0, {}
  for i in ipairs(type(list) == "table" and list or {}) do
    length = i
  end
  for key, name in pairs(type(list) == "table" and list or {}) do
    if math.type(key) ~= "integer" or key < 1 or key > length or is_listed[name] then
      source.raise(case, '%s "%s": `%s` must be a list of different names', case.kind, case.name, field)
    end
    is_listed[name] = true
  end
end

---@param case opsh.Case
local function validate(case)
  local given, op = case.given, case.operator
  fields.check(given, "case." .. case.kind, ('%s "%s"'):format(case.kind, case.name), case)
  for _, field in ipairs { "kernel", "wrt", "dtypes" } do
    check_list(case, field)
  end
  case.skip = given.skip
  case.tolerance = given.tolerance
    and require("opsh.tolerance").read(given.tolerance, op and registry.judged_outputs(op), case)
  if op then
    declare.check_names(case, given.attrs or {}, fields.names(op.attrs), "attribute")
    local slots = given.shapes or type(given.inputs) == "table" and given.inputs or {}
    declare.check_names(case, slots, fields.names(op.inputs), "input")
  end
  if kinds[case.kind].validate then
    kinds[case.kind].validate(case)
  end
end

---@param active opsh.Collector
---@param kind string
---@param name string
---@return opsh.Case
local function new_case(active, kind, name)
  local case = source.here() --[[@as opsh.Case]]
  if type(name) ~= "string" or name == "" then
    source.raise(case, 'a case needs a name: %s "name" { ... }', kind)
  elseif kind ~= "test" and not active.subject then
    source.raise(case, '%s "%s" is about no operator: put `spec "NAME"` before it', kind, name)
  elseif kind ~= "test" and not registry.ops[active.subject] then
    fields.check_word(active.subject, registry.names(), "operator", active.subject_place)
  end
  case.op, case.kind, case.name = active.subject or "general", kind, name
  case.id = ("%s/%s/%s"):format(case.op, kind, name)
  case.seed = kinds[kind].is_fixed and case.id or ("%s\0%d"):format(case.id, active.seed)
  case.operator, case.scope = registry.ops[case.op], registry.scope()
  return case
end

for kind in pairs(kinds) do
  declare[kind] = function(name)
    local active = current_collector(kind)
    declare.check_complete(active)
    local case = new_case(active, kind, name)
    -- The case's table draws from a stream of its own, and the file's own stream goes on after it.
    active.pending, active.outer_random = case, tensors.swap_random(case_random)
    declare.seed(case)
    return function(given, extra)
      settle_pending(active)
      if extra ~= nil then
        source.raise(case, '%s "%s" takes one table, which holds all of its fields', kind, name)
      end
      case.given = kind == "test" and type(given) == "function" and { given } or given
      validate(case)
      active.add(case)
    end
  end
end

---@param case opsh.Case
---@return opsh.Kernel[]
local function named_kernels(case)
  local names, kernels = case.given.kernel, {}
  for i, name in ipairs(type(names) == "table" and names or { names }) do
    fields.check_word(name, fields.names(registry.kernels(case.operator)), "kernel", case)
    kernels[i] = registry.kernel(case.operator, name)
  end
  return kernels
end

---Finds the kernels that a case runs on, once all that its file declares are known.
---@param case opsh.Case
function declare.resolve_kernels(case)
  local kind, is_named = kinds[case.kind], case.given.kernel ~= nil
  if not is_named and kind.needs_kernel and not kind.needs_kernel(case) then
    return
  elseif not case.operator then
    source.raise(case, 'test "%s" asks for a kernel, but "%s" is not an operator', case.name, case.op)
  end
  local kernels, last_reason = {}, "it has no kernel"
  for _, kernel in ipairs(is_named and named_kernels(case) or registry.kernels(case.operator)) do
    local reason = kind.takes and kind.takes(case, kernel)
    kernels[#kernels + 1], last_reason = not reason and kernel or nil, reason or last_reason
    if reason and is_named then
      kernels = {}
      break
    end
  end
  if #kernels == 0 and not case.skip then
    source.raise(case, '%s "%s" checks nothing: %s', case.kind, case.name, last_reason)
  end
  case.kernels = (not kind.needs_kernel or kind.needs_kernel(case)) and kernels or nil
end

return declare
