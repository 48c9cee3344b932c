---@meta opsh.core.sqlite

local sqlite = {}

---@alias opsh.Row table<string, any> by column name; NULL is nil, and text and blobs are strings

---@class opsh.Connection
local Connection = {}

---@class opsh.Statement
local Statement = {}

---Opens the file for writing if it may be written, and else for reading.
---@param path string
---@param create? boolean
---@return opsh.Connection?
---@return string? cause
function sqlite.open(path, create) end

---XXH64. Stored databases depend on its values.
---@param bytes string
---@param seed integer
---@return integer
function sqlite.checksum(bytes, seed) end

---@param sql string one statement
---@return opsh.Statement?
---@return string? cause
function Connection:prepare(sql) end

---Takes effect once its statements are closed too.
function Connection:close() end

---Runs the statement to its end. A string is bound as text, whatever its bytes; `CAST(? AS BLOB)` makes it a blob.
---@param ... nil|boolean|number|string one per parameter
---@return opsh.Row[]?
---@return string? cause
function Statement:run(...) end

function Statement:close() end

return sqlite
