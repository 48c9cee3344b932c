-- Finds what a spec seems to check but does not: verdicts that it drops, and kernels that no case can reach.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local source = require "opsh.source"

local unchecked = {}

---What most often stands before a call whose result is used; it spares asking the parser.
local BEFORE_A_VALUE = { "[(=,{]%s*$", "%f[%w_]return%s+$", "%f[%w_]not%s+$", "%f[%w_]if%s+$" }
---A call under `pcall` is there for the error that it may raise.
BEFORE_A_VALUE[#BEFORE_A_VALUE + 1] = "pcall%s*%(%s*function%s*%(%)%s*$"

---Only where a statement starts can `local _ =` be put, and only in a comment or a string can `@`.
---@param text string
---@param at integer
---@return boolean
local function starts_statement(text, at)
  for _, pattern in ipairs(BEFORE_A_VALUE) do
    if text:sub(math.max(at - 40, 1), at - 1):find(pattern) then
      return false
    end
  end
  local before, after = text:sub(1, at - 1), text:sub(at)
  return load(before .. " local _ = " .. after) ~= nil and not load(before .. "@" .. after)
end

---`allclose` and `gradcheck` return their verdict, where their namesakes in other libraries raise it.
---@param path string
---@param text string
function unchecked.refuse_dropped_verdicts(path, text)
  for _, name in ipairs { "allclose", "gradcheck" } do
    local is_redefined = text:find("function%s+" .. name) or text:find(name .. "%s*=[^=]")
    for found in (is_redefined and "" or text):gmatch("()" .. name .. "%s*[({]") do
      local at = math.tointeger(found) --[[@as integer]]
      at = text:sub(math.max(at - 5, 1), at - 1) == "opsh." and at - 5 or at
      if not text:sub(at - 1, at - 1):find "[%w_.:]" and starts_statement(text, at) then
        local place = { file = path, line = select(2, text:sub(1, at):gsub("\n", "")) + 1 }
        source.raise(place, "the result of %s is dropped, so it checks nothing: write assert(%s(...))", name, name)
      end
    end
  end
end

---@param op opsh.Operator one that has a gradient
---@param cases opsh.Case[]
---@return opsh.Kernel? a kernel of the gradient that belongs to no forward kernel, and has no cases of its own
local function find_stray(op, cases)
  local gradient = assert(registry.gradient(op))
  for _, kernel in ipairs(registry.kernels(gradient)) do
    local is_stray = not registry.kernel(op, kernel.name)
    for _, case in ipairs(is_stray and cases or {}) do
      is_stray = is_stray and not fields.index_of(case.kernels or {}, kernel)
    end
    if is_stray and registry.scope().own[kernel] then
      return kernel
    end
  end
end

---A sweep passes a kernel that has no gradient, so a gradient under a misspelt name would never run.
---@param cases opsh.Case[] of the file whose scope is current
function unchecked.refuse_stray_gradients(cases)
  for _, case in ipairs(cases) do
    for _, kernel in ipairs(case.kind == "sweep" and registry.gradient(case.operator) and case.kernels or {}) do
      local stray = not registry.gradient_kernel(case.operator, kernel) and find_stray(case.operator, cases)
      if stray then
        local message = "no case checks kernel '%s' of %s_grad: a gradient has the name of its kernel, such as '%s'"
        source.raise(stray.place, message, stray.name, case.op, kernel.name)
      end
    end
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param cases opsh.Case[]
---@return boolean whether a spec has it too, by loading the library itself
local function is_known(op, kernel, cases)
  for _, case in ipairs(cases) do
    for other, kernels in pairs(case.scope.kernels) do
      if other.name == op.name and fields.index_of(fields.names(kernels), kernel.name) then
        return true
      end
    end
  end
  return false
end

---Only the specs after a library see its kernels.
---@param scope opsh.Scope of a library that no spec follows
---@param cases opsh.Case[]
function unchecked.refuse_late_library(scope, cases)
  for op, kernels in pairs(scope.kernels) do
    for _, kernel in ipairs(kernels) do
      if not is_known(op, kernel, cases) then
        local message = "%s: no case would run its kernels: name a library before the specs that are to check it"
        require("opsh.problem").raise(message, kernel.place.file)
      end
    end
  end
end

return unchecked
