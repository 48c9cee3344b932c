-- Tells a leak from a cache. Both keep memory after a call, but only a leak keeps more each time that it is repeated.

local fields = require "opsh.fields"
local guard = require "opsh.core.guard"

local leaks = {}

local REPETITIONS = 12

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param call opsh.Call
---@return boolean
local function keeps_growing(subject, recipe, call)
  for _ = 1, REPETITIONS do
    local before = guard.kept_bytes()
    subject:check(recipe, call)
    if guard.kept_bytes() <= before then
      return false
    end
  end
  return true
end

---@param subject opsh.Subject in a sanitized build
---@param recipe opsh.Recipe of a case that has just kept memory
---@param call opsh.Call
---@return string? the kernel that leaks
function leaks.find(subject, recipe, call)
  if keeps_growing(subject, fields.merge(recipe, { has_gradient = false }), call) then
    return recipe.is_backward and "its gradient" or "the kernel"
  end
  return recipe.has_gradient and keeps_growing(subject, recipe, call) and "its gradient" or nil
end

return leaks
