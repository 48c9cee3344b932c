-- Functions in another language, which must know their operator before they can serve as its reference or kernel.

---@class opsh.Adapter
---@field for_operator fun(op: opsh.Operator) sets `reference` in its rules, and perhaps `gradient`
---@field for_kernel fun(op: opsh.Operator, kernel: opsh.Kernel): table? sets `run`; may define a gradient kernel

---@type table<function, opsh.Adapter>
return setmetatable({}, { __mode = "k" })
