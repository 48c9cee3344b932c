---@meta opsh.core.elf

local elf = {}

---The dynamic symbols. Both results are empty if the file is no library.
---@param path string
---@return table<string, "function"|"data"|"unique"|"import"> symbols
---@return string[] needed sonames
function elf.symbols(path) end

---@class opsh.Code
---@field objects { start: integer, stop: integer }[] functions and variables
---@field references table<integer, integer> by address, the address that is referred to there
---@field calls integer[] the return addresses of the calls of one function

---The library must have been linked with --emit-relocs.
---@param path string
---@param callee string
---@return opsh.Code
function elf.code(path, callee) end

---The line table: which source line each run of instructions came from.
---@param path string
---@return { start: integer, stop: integer, path: string, line: integer }[]
function elf.lines(path) end

return elf
