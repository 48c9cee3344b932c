local group = ...
local case = group("tensor files", { goal = 1 })

local function drawn(count, shape)
  local members = {}
  for i = 1, count do
    members["t" .. i] = randn(shape, "float32")
  end
  return members
end

local PYTHON = {
  npy = { save = "np.save(path, members['t1'])", load = "np.load(path)" },
  npz = { save = "np.savez(path, **members)", load = "dict(np.load(path))" },
  safetensors = { save = "save_file(members, path)", load = "load_file(path)" },
}

local SETUP = [[
from safetensors.numpy import load_file, save_file
path = folder + '/peer.%s'
members = {f't{i + 1}': np.random.rand(%s).astype('float32') for i in range(%d)}
%s]]

for _, row in ipairs {
  { "npy", 1, { 2, 5 } },
  { "npy", 1, { 2000, 2000 } },
  { "npz", 1000, { 2, 5 } },
  { "npz", 4, { 1000, 1000 } },
  { "safetensors", 1000, { 2, 5 } },
  { "safetensors", 4, { 1000, 1000 } },
} do
  local format, count, shape = table.unpack(row)
  local save = ([[tensor.save(folder .. "/own.%s", members())]]):format(format)
  local function inputs()
    local members = drawn(count, shape)
    return {
      members = function()
        return format == "npy" and members.t1 or members
      end,
    }
  end
  local load = ([[tensor.load(folder .. "/own.%s")]]):format(format)
  for _, action in ipairs { { "save", save }, { "load", load, save } } do
    case(("%s %s, %d of %s"):format(action[1], format, count, table.concat(shape, "x"))) {
      inputs = inputs,
      prepare = action[3],
      opsh = action[2],
      setup = SETUP:format(format, table.concat(shape, ", "), count, PYTHON[format].save),
      peers = { [format == "safetensors" and format or "numpy"] = PYTHON[format][action[1]] },
      tolerance = false,
    }
  end
end
