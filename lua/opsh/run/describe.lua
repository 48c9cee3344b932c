-- A loaded spec as plain data: all that the supervisor ever knows of it.

local registry = require "opsh.op.registry"

local describe = {}

---A case on one kernel, or a case that needs none.
---@class opsh.Share
---@field kernel? string
---@field skip? string why the kernel is excused
---@field parts? integer by default one

---@class opsh.CaseOutline: opsh.Place
---@field id string
---@field op string
---@field kind string
---@field name string
---@field skip? string
---@field names_kernel? boolean
---@field against? string
---@field shares opsh.Share[]
---@field spec opsh.Spec added by the supervisor

---A user's kernel.
---@class opsh.KernelOutline: opsh.Place
---@field op string
---@field name string
---@field key string as in its spec's notes
---@field origin string the same in every spec that has it from one declaration
---@field forward? string the operator of which it is a gradient
---@field is_excused? boolean

---@param case opsh.Case
---@param kernel opsh.Kernel
---@return string?
local function excuse_of(case, kernel)
  local needed = case.kind == "gradient" and registry.gradient_kernel(case.operator, kernel)
    or case.kind == "timing" and case.given.against and registry.kernel(case.operator, case.given.against)
  return kernel.skip or needed and needed.skip or nil
end

---@param case opsh.Case
---@param settings opsh.Options
---@return opsh.Share[]
local function list_shares(case, settings)
  local parts, shares = require("opsh.cases." .. case.kind).parts, {}
  for i, kernel in ipairs(case.kernels or {}) do
    shares[i] = { kernel = kernel.name, skip = excuse_of(case, kernel) }
    shares[i].parts = type(parts) == "function" and parts(case, kernel, settings) or parts
  end
  return case.kernels and shares or { {} }
end

---The case's scope must be the current one.
---@param case opsh.Case
---@param settings opsh.Options
---@return opsh.CaseOutline
function describe.case(case, settings)
  return {
    id = case.id,
    op = case.op,
    kind = case.kind,
    name = case.name,
    file = case.file,
    line = case.line,
    skip = case.skip,
    names_kernel = case.given.kernel ~= nil or nil,
    against = case.given.against,
    shares = list_shares(case, settings),
  }
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.KernelOutline
local function describe_kernel(op, kernel)
  local forward = registry.ops[op.name:match "^(.*)_grad$" or false]
  local partner = forward and registry.kernel(forward, kernel.name)
  return {
    op = op.name,
    name = kernel.name,
    key = kernel.key,
    origin = kernel.origin or kernel.key,
    file = kernel.place.file,
    line = kernel.place.line,
    forward = forward and forward.name,
    is_excused = kernel.skip ~= nil or kernel.is_derived or partner and partner.skip ~= nil,
  }
end

---@return opsh.KernelOutline[] those of the current scope
function describe.kernels()
  local outlines = {}
  for op, kernels in pairs(registry.scope().kernels) do
    for _, kernel in ipairs(kernels) do
      table.insert(outlines, describe_kernel(op, kernel))
    end
  end
  table.sort(outlines, function(a, b)
    return a.key < b.key
  end)
  return outlines
end

return describe
