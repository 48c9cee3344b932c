-- Hands a case to peers.py: a line of JSON each way, and tensors as .npy files.
local Child = require "child"
local json = require "dkjson"

local Peers = {}
Peers.__index = Peers

function Peers.start(python, script_folder, folder)
  local preload = "LD_PRELOAD=" .. (os.getenv "BENCH_PRELOAD" or "")
  local child = Child.start({ "env", preload, python, "-B", script_folder .. "/peers.py" }, folder)
  child.name = python
  return setmetatable({ child = child, folder = folder }, Peers)
end

function Peers:describe(value, name)
  if type(value) ~= "userdata" then
    return { plain = type(value) ~= "function" and value or nil }
  end
  local path, dtype = ("%s/%s.npy"):format(self.folder, name), value:dtype()
  tensor.save(path, dtype == "bfloat16" and value:to "float32" or value:reshape(value:shape()))
  return { path = path, dtype = dtype, offsets = value:offsets() }
end

function Peers:describe_all(values, prefix)
  local descriptions = {}
  for key, value in pairs(values) do
    descriptions[key] = self:describe(value, prefix .. key)
  end
  return descriptions
end

---@return { times: table<string, number>, disagreements: string[], limit: number? }
function Peers:time(case, inputs, results)
  local request = json.encode {
    inputs = self:describe_all(inputs, "input_"),
    results = self:describe_all(results, "result_"),
    peers = case.peers,
    setup = case.setup,
    torch_setup = case.torch_setup,
    tolerance = case.tolerance,
    bytes = case.bytes,
    flops = case.flops,
  }
  return self.child:awake(function()
    self.child:send(request)
    return json.decode(self.child:receive())
  end)
end

return Peers
