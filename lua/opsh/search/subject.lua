-- What one sweep checks: an operator, a kernel, and the cases that can be drawn for them.

local Space = require "opsh.search.space"
local domain = require "opsh.op.domain"
local examples = require "opsh.search.examples"
local fields = require "opsh.fields"
local generated = require "opsh.check.generated"
local kernels = require "opsh.op.kernel"
local registry = require "opsh.op.registry"

---@class opsh.Subject
---@field op opsh.Operator
---@field kernel opsh.Kernel
---@field against? opsh.Kernel in place of the reference
---@field gradient_kernel? opsh.Kernel
---@field has_gradient boolean
---@field dtypes string[]
---@field attrs opsh.Attrs that the sweep fixes
---@field sizes table<string, integer[]> that the sweep asks for
---@field largest? number
---@field tolerance? opsh.Tolerance
---@field seed string
---@field is_thorough? boolean
---@field effort number multiplies every budget
---@field is_bare? boolean the kernel only runs, and its values are not judged
---@field spaces table<string, opsh.Space>
---@field listed table<string, opsh.Example[]>
local Subject = {}
Subject.__index = Subject

local THOROUGH_EFFORT = 10

---@param case opsh.Case
---@param kernel opsh.Kernel
---@param is_thorough? boolean
---@return opsh.Subject
function Subject.new(case, kernel, is_thorough)
  local op, given = case.operator, case.given
  local subject = { op = op, kernel = kernel, dtypes = {}, spaces = {}, listed = {}, is_thorough = is_thorough }
  subject.against = given.against and registry.kernel(op, given.against)
  subject.attrs, subject.sizes, subject.largest = given.attrs or {}, given.sizes or {}, given.largest
  subject.tolerance, subject.seed, subject.effort = case.tolerance, case.seed, is_thorough and THOROUGH_EFFORT or 1
  subject.gradient_kernel = registry.declared_gradient_kernel(op, kernel)
  local is_skipped = subject.gradient_kernel and subject.gradient_kernel.skip
  if is_skipped or subject.against and not registry.declared_gradient_kernel(op, subject.against) then
    subject.gradient_kernel = nil
  end
  subject.has_gradient = subject.gradient_kernel ~= nil
  for _, dtype in ipairs(given.dtypes or op.dtypes) do
    if kernels.takes_dtype(kernel, op, dtype) and kernels.takes_dtype(subject.against or kernel, op, dtype) then
      table.insert(subject.dtypes, dtype)
    end
  end
  return setmetatable(subject, Subject)
end

---@param is_backward? boolean for an example of a built-in gradient operator
---@return opsh.Operator
---@return opsh.Kernel
---@return opsh.Kernel? against
function Subject:target(is_backward)
  if not is_backward then
    return self.op, self.kernel, self.against
  end
  local op = assert(registry.gradient(self.op))
  return op, assert(self.gradient_kernel), self.against and registry.kernel(op, self.against.name)
end

---@param dtype string
---@param is_backward? boolean
---@return opsh.Space
function Subject:space(dtype, is_backward)
  local key = is_backward and dtype .. " backward" or dtype
  if not self.spaces[key] then
    local op, kernel, against = self:target(is_backward)
    local own = domain.of(op, kernel)
    local domains = { fields.merge(own, { attrs = fields.merge(own.attrs, self.attrs) }) }
    domains[2] = against and domain.of(op, against)
    self.spaces[key] = Space.new(op, dtype, domains, self.largest)
  end
  return self.spaces[key]
end

---@param dtype string
---@param is_backward? boolean
---@return opsh.Example[]
function Subject:examples(dtype, is_backward)
  local key = is_backward and dtype .. " backward" or dtype
  self.listed[key] = self.listed[key] or examples.list((self:target(is_backward)), dtype)
  return self.listed[key]
end

---@param recipe opsh.Recipe
---@return opsh.Values? inputs nil if they would be too large
---@return opsh.Attrs attrs
---@return opsh.Draw g
function Subject:realize(recipe)
  local space = self:space(recipe.dtype, recipe.is_backward)
  if not recipe.example then
    return space:realize(recipe)
  end
  local inputs, attrs, g =
    space:realize(recipe, {}, self:examples(recipe.dtype, recipe.is_backward)[recipe.example].make)
  return inputs, fields.merge(attrs, space.fixed.attrs), g
end

---@param recipe opsh.Recipe
---@param call opsh.Call
---@param more? table further settings
---@return opsh.Verdict? verdict nil if the kernel that it is held to declines the call, or it declines a stretched one
---@return string kind of the case that would show a failure
---@return string? more the kind of error for "raises"; for a passed "gradient", its own status
function Subject:check(recipe, call, more)
  local _, kernel, against = self:target(recipe.is_backward)
  local settings = fields.merge(more, {
    seed = recipe.seed .. recipe.style,
    tolerance = self.tolerance,
    is_brief = recipe.is_brief,
    has_gradient = recipe.has_gradient,
    is_sharp = not recipe.example and recipe.style >= require("opsh.search.floats").INTEGERS,
  })
  if recipe.stretch then
    local stand_in, failure = require("opsh.search.stretch").run(kernel, call, recipe.stretch)
    if not stand_in or self.is_bare then
      return failure or stand_in and require("opsh.verdict").passed(), "forward"
    end
    kernel = stand_in
  end
  if self.is_bare then
    return require("opsh.search.bare").check(kernel, self.gradient_kernel, call, settings)
  elseif against then
    return require("opsh.search.against").check(kernel, against, call, settings)
  end
  return generated.check(kernel, call, settings)
end

return Subject
