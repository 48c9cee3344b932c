-- tensor.load and tensor.save. The extension chooses the format. Each error is a string that starts with the path.

local core = require "opsh.core.tensor"
local file = require "opsh.file"
local lfs = require "lfs"
local refusal = require "opsh.formats.refusal"
local source = require "opsh.formats.source"

---A format's module has `read(source, path)` and, unless it is only read, `pieces(value)` for file.write.
local FORMATS = {
  npy = { module = "opsh.formats.npy" },
  npz = { module = "opsh.formats.npz", by_name = true },
  safetensors = { module = "opsh.formats.safetensors", by_name = true },
  pb = { module = "opsh.formats.onnx" },
}
local PICKLES = { pt = true, pth = true, pkl = true, pickle = true, ckpt = true }

local function format_of(path)
  local extension = (path:match "%.([^./]*)$" or ""):lower()
  if PICKLES[extension] then
    refusal.raise("a .%s file holds pickled objects, which are never read; use .safetensors or .npz", extension)
  elseif not FORMATS[extension] then
    refusal.raise "unknown format: the extension must be .npy, .npz, .safetensors or (to load) .pb"
  end
  return FORMATS[extension]
end

local function read(path)
  local format = format_of(path)
  -- Opening a pipe could wait for ever, and only a regular file has a size to check claims against.
  local mode = lfs.attributes(path, "mode")
  if mode and mode ~= "file" then
    refusal.raise("not a regular file but a %s", mode)
  end
  local handle <close>, message = io.open(path, "rb")
  if not handle then
    error(tostring(message):sub(#path + #": " + 1), 0)
  end
  local size = handle:seek "end"
  if size == 0 then
    refusal.raise "the file is empty"
  end
  local input = source.of_file(handle, size)
  input:seek(0)
  return require(format.module).read(input, path)
end

local function kind_of(value)
  return core.is_tensor(value) and "tensor" or core.is_array(value) and "tensor array" or type(value)
end

local function check_tensor(value)
  if not core.is_tensor(value) then
    refusal.raise("expected a tensor, got %s; .npz and .safetensors take a table of tensors by name", kind_of(value))
  elseif value:offsets() then
    refusal.raise "the format cannot hold a LoD; save t:reshape(t:shape()), which has none, and t:offsets() apart"
  end
  return value
end

---@class opsh.NamedTensor
---@field name string
---@field tensor opsh.Tensor

---Sorted, so that equal values give equal files.
---@return opsh.NamedTensor[]
local function list_members(value)
  if type(value) ~= "table" then
    refusal.raise("expected a table of tensors by name, got %s", kind_of(value))
  end
  local tensors, members = {}, {}
  for name, tensor in pairs(value) do
    if type(name) ~= "string" then
      refusal.raise("a member's name must be a string, got %s", kind_of(name))
    elseif not utf8.len(name) then
      refusal.raise("the name %s is not UTF-8", refusal.quote(name))
    end
    members[#members + 1], tensors[name] = name, refusal.for_member(name, check_tensor, tensor)
  end
  table.sort(members)
  for position, name in ipairs(members) do
    members[position] = { name = name, tensor = tensors[name] }
  end
  return members
end

local function pieces_of(path, value)
  local format = format_of(path)
  local pieces = require(format.module).pieces
  if not pieces then
    refusal.raise "this format is only read; save as .npy, .npz or .safetensors"
  end
  return pieces(format.by_name and list_members(value) or check_tensor(value))
end

local function at_path(action, path, value)
  if type(path) ~= "string" then
    refusal.raise("a path must be a string, got %s", kind_of(path))
  elseif path:find "\0" then
    refusal.raise("%s: a path cannot hold a zero byte", refusal.quote(path))
  end
  local ok, result = pcall(action, path, value)
  if not ok then
    refusal.pass_on(path, result)
  end
  return result
end

-- A second tensor or an option must not be ignored.
local function check_no_more(_, extra)
  if extra ~= nil then
    refusal.raise("unexpected extra argument (%s)", kind_of(extra))
  end
end

local formats = {}

---@param path string
---@return opsh.Tensor|table<string, opsh.Tensor>
function formats.load(path, ...)
  at_path(check_no_more, path, ...)
  return at_path(read, path)
end

---@param path string
---@param value opsh.Tensor|table<string, opsh.Tensor>
function formats.save(path, value, ...)
  at_path(check_no_more, path, ...)
  local written, message = file.write(path, at_path(pieces_of, path, value))
  if not written then
    error(message, 0)
  end
end

return formats
