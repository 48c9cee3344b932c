---@meta opsh.core.intercept

local intercept = {}

---From now on the hook answers each call of a tensor function, except for the calls that it makes itself.
---@param hook fun(name: string, real: function, ...): ...
function intercept.start(hook) end

---@return boolean was_intercepting false also if the hook has raised an error
function intercept.stop() end

---An object with a tensor's methods and no elements.
---@param value table
---@return opsh.Tensor
function intercept.stand_in(value) end

---@param object any
---@return any value what it stands in for; nil if it is no stand-in
function intercept.behind(object) end

return intercept
