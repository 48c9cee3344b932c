-- tensor.load, list and save. The extension chooses the format. Each error is a string that starts with the path.

local catalog = require "opsh.formats.catalog"
local core = require "opsh.core.tensor"
local file = require "opsh.file"
local refusal = require "opsh.formats.refusal"
local source = require "opsh.formats.source"

---The module of a format that holds tensors by name has `open(input)`, which gives a catalog; that of any other has
---`describe(input)`, which gives its one member. Unless it is only read, it has `pieces(value)` for file.write.
local FORMATS = {
  npy = { module = "opsh.formats.npy" },
  npz = { module = "opsh.formats.npz", by_name = true },
  safetensors = { module = "opsh.formats.safetensors", by_name = true },
  gguf = { module = "opsh.formats.gguf", by_name = true },
  onnx = { module = "opsh.formats.onnx_model", by_name = true },
  pb = { module = "opsh.formats.onnx" },
}
local SHARDS = { module = "opsh.formats.shards", by_name = true }
local PICKLES = { pt = true, pth = true, pkl = true, pickle = true, ckpt = true }

local function format_of(path)
  local extension = (path:match "%.([^./]*)$" or ""):lower()
  if extension == "json" and path:lower():find "%.index%.[^/]*$" then
    return SHARDS
  elseif PICKLES[extension] then
    refusal.raise("a .%s file holds pickled objects, which are never read; use .safetensors or .npz", extension)
  elseif not FORMATS[extension] then
    local only_read = ".safetensors.index.json, .gguf, .onnx or .pb"
    refusal.raise("unknown format: the extension must be .npy, .npz, .safetensors or (to load) %s", only_read)
  end
  return FORMATS[extension]
end

---@param path string
---@param needs_names boolean
---@param action fun(input: opsh.Source, members?: opsh.Catalog, only?: opsh.Member): any
---@return any
local function with_contents(path, needs_names, action)
  local format = format_of(path)
  if needs_names and not format.by_name then
    refusal.raise "this format holds one tensor, with no name; use tensor.load(path)"
  end
  local input <close> = source.open(path)
  if input.size == 0 then
    refusal.raise "the file is empty"
  elseif not format.by_name then
    return action(input, nil, require(format.module).describe(input))
  end
  local members <close> = require(format.module).open(input)
  return action(input, members)
end

local function kind_of(value)
  return core.is_tensor(value) and "tensor" or core.is_array(value) and "tensor array" or type(value)
end

---@return boolean? raw
local function read_options(options)
  if type(options) ~= "table" then
    refusal.raise("the options must be a table, such as { raw = true }, got %s", kind_of(options))
  end
  for key, value in pairs(options) do
    if key ~= "raw" then
      refusal.raise("unknown option %s; the only one is raw", refusal.quote(tostring(key)))
    elseif type(value) ~= "boolean" then
      refusal.raise("`raw` must be a boolean, got %s", kind_of(value))
    end
  end
  return options.raw
end

local function read(path, name, options)
  if name ~= nil and type(name) ~= "string" then
    refusal.raise("a member's name must be a string, got %s", kind_of(name))
  end
  local raw = options ~= nil and read_options(options)
  return with_contents(path, name ~= nil, function(input, members, only)
    if not members then
      return catalog.read_member(only --[[@as opsh.Member]], input, raw)
    end
    return name and members:read_one(input, name, raw) or members:read_all(input, raw)
  end)
end

local function list(path)
  return with_contents(path, true, function(_, members)
    return assert(members):list()
  end)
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

local function at_path(action, path, ...)
  if type(path) ~= "string" then
    refusal.raise("a path must be a string, got %s", kind_of(path))
  elseif path:find "\0" then
    refusal.raise("%s: a path cannot hold a zero byte", refusal.quote(path))
  end
  return refusal.within(path, action, path, ...)
end

-- A second tensor or an option must not be ignored.
local function check_no_more(_, extra)
  if extra ~= nil then
    refusal.raise("unexpected extra argument (%s)", kind_of(extra))
  end
end

local formats = {}

---@param path string
---@param name? string
---@param options? { raw?: boolean }
---@return opsh.Tensor|table<string, opsh.Tensor>
function formats.load(path, name, options, ...)
  at_path(check_no_more, path, ...)
  return at_path(read, path, name, options)
end

---@param path string
---@return table<string, opsh.Member>
function formats.list(path, ...)
  at_path(check_no_more, path, ...)
  return at_path(list, path)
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
