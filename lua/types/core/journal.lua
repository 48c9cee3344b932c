---@meta opsh.core.journal

local journal = {}

---With no arguments, stops listening.
---@param before? fun(handle: userdata, bound: function, ...: any) is given each native call's arguments
---@param after? fun(...: any) and then its results, if it returns
function journal.listen(before, after) end

---From now on, C gets the value for each of these keys that it is passed.
---@param counterparts table<lightuserdata, lightuserdata>
function journal.substitute(counterparts) end

return journal
