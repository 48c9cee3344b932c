---@meta opsh.core.zip

---@class opsh.ZipMember
---@field name string
---@field size integer as the archive states it
---@field packed_size integer
---@field method integer 0 is stored, 8 is deflate

---Closed by `<close>`. Every method raises the cause of a failure.
---@class opsh.ZipArchive
local Archive = {}

---@return opsh.ZipMember[]
function Archive:members() end

---Starts to read a member, by its position among `members`.
---@param position integer
function Archive:select(position) end

---Up to `size` more bytes of the member. Reading past its end verifies its checksum.
---@param size integer
---@return string
function Archive:read(size) end

---Reads the tensor's bytes from the member.
---@param tensor opsh.Tensor
function Archive:fill(tensor) end

local zip = {}

---@param path string
---@return opsh.ZipArchive
function zip.open(path) end

---@param pieces any[] strings and tensors
---@return integer crc32
---@return integer size
function zip.checksum(pieces) end

return zip
