---@meta opsh.core.editor

local editor = {}

---@param most_entries integer of the history
function editor.open(most_entries) end

---Adds an entry to the history.
---@param statement string
function editor.remember(statement) end

---@param prompt string
---@param complete fun(before_cursor: string): string?, string? gives text to insert, or else a list to show
---@return string? line with its newline; nil at the end of the input and after Ctrl-C
---@return boolean is_cancelled
function editor.read(prompt, complete) end

return editor
