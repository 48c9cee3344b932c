-- The commands that faults are injected into.

---@class inject.Scenario
---@field name string
---@field files table<string, string>
---@field prepare? string[] commands that run first, without a fault
---@field command string
---@field status? integer without a fault; 0 by default
---@field faults string[]
---@field sample? integer the most runs for a fault, where one for each call would take too long

local SOUND = [[
spec "inverse"
forward "by hand" { inputs = { Input = eye(2) * 2 }, expect = { Output = eye(2) / 2 } }
gradient "a batch" { inputs = { Input = randn { 2, 2, 2 } + eye(2) * 4 }, kernel = "tuned" }
raises "singular" { inputs = { Input = zeros { 2, 2 } }, kind = "InvalidArgument", kernel = "tuned" }
infers "a batch" { shapes = { Input = { -1, 4, 4 } }, expect = { Output = { -1, 4, 4 } } }
test "threads" (function() assert(ones({ 1 << 18 }):exp():sum() > 0) end)
]]

-- No fault may let any of these pass.
local WRONG = [[
operator "square" {
  inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, grad = { needs = { "X" } },
  infer = function(shapes) return shapes.X end,
  reference = function(t) return t.X * t.X end,
}
kernel "square" { name = "off", run = function(t) return t.X * t.X + 1e-3 end }
kernel "square" { name = "steep", run = function(t) return t.X * t.X end }
kernel "square_grad" { name = "steep", run = function(t) return t.dOut * t.X * 2.01 end }
kernel "inverse" { name = "refuses", run = function() fail("ResourceExhausted", "no workspace") end }
spec "square"
forward "values" { inputs = { X = randn({ 3 }, "float32") }, kernel = "off" }
gradient "slopes" { inputs = { X = randn({ 1 }, "float32") }, kernel = "steep" }
spec "inverse"
forward "refusal" { inputs = { Input = eye(9) }, kernel = "refuses" }
raises "regular" { inputs = { Input = eye(9) }, kind = "ResourceExhausted", kernel = "reference" }
]]

-- The fault lies on a path that only the search of the traced build finds.
local SOURCE = [[
void relu(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++) out[i] = x[i] < 0 ? 0 : x[i];
    if (n == RARE_SIZE) out[0] += 1;
}
]]

local SWEEP = [[
local c = native.load("relu.c", { cflags = "-DRARE_SIZE=%d" })
kernel "relu" {
  name = "mine", dtypes = { "float32" }, shapes = { X = { "N" } }, sizes = { N = { max = 400 } },
  run = function(t, _, n) c.relu(t.X, t.Out, n.N) end,
}
spec "relu"
sweep "a source" { kernel = "mine" }
]]

local STOCK = [[
local function softmax(x)
  local powers = (x - x:max(-1, true)):exp()
  return powers / powers:sum(-1, true)
end
kernel "softmax" { name = "mine", run = function(t) return softmax(t.X) end }
kernel "softmax_grad" { name = "mine", run = function(t) return t.Out * (t.dOut - (t.Out * t.dOut):sum(-1, true)) end }
kernel "matmul" { name = "mine", run = function(t) return t.A:matmul(t.B) end }
spec "softmax"
gradient "rows" { inputs = { X = randn({ 2, 3 }, "float32") }, kernel = "mine" }
spec "matmul"
forward "panels" { inputs = { A = randn({ 100, 40 }, "float32"), B = randn({ 40, 20 }, "float32") }, kernel = "mine" }
]]

local bytes = dofile(arg[0]:match "(.*)/" .. "/../../lua/test/file_bytes.lua")
local PAIR = bytes.elements("<f", { 1, 2 })

local MODELS = {
  ["a.lua"] = [[
    local function holds(path, name, sum) assert(tensor.list(path)[name] and tensor.load(path, name):sum() == sum) end
    test "gguf" (function() holds("a.gguf", "plain", 3) holds("a.gguf", "packed", 64) end)
    test "onnx" (function() holds("a.onnx", "inside", 3) holds("a.onnx", "outside", 3) end)
    test "shards" (function() holds("a.safetensors.index.json", "weight", 3) end)
  ]],
  ["a.gguf"] = bytes.gguf {
    { "plain", { 2 }, 0, PAIR },
    { "packed", { 32 }, 8, ("<I2"):pack(0x4000) .. ("\1"):rep(32) },
  },
  ["a.onnx"] = bytes.onnx_model(
    bytes.tensor_proto("inside", { 2 }, 1, bytes.field(9, PAIR)),
    bytes.tensor_proto("outside", { 2 }, 1, "", { "location", "a.bin" })
  ),
  ["a.bin"] = PAIR,
  ["a.safetensors.index.json"] = '{"weight_map": {"weight": "1.safetensors"}}',
  ["1.safetensors"] = bytes.safetensors('{"weight":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}', PAIR),
}

---@param ... string statements `NAME = VALUE`, one for each golden
---@return string
local function goldens(...)
  local case = 'golden "%1" { inputs = { X = arange(700) + %2 }, attrs = { axis = 0 }, kernel = "tuned" }'
  return 'spec "reverse"\n' .. table.concat({ ... }, "\n"):gsub("(%a+) = (%d+)", case)
end

local GOLDENS = {
  ["old.lua"] = goldens("kept = 1", "changed = 2", "dropped = 3"),
  ["new.lua"] = goldens("kept = 1", "changed = 4", "added = 5"),
  ["ours.lua"] = goldens "ours = 6",
}
local ACCEPT_OLD = "old.lua --update --db golden.db"

local MEMORY = { "memory", "no-memory" }
local ALL = { "memory", "no-memory", "system", "read", "write", "full-disk", "kill" }
local STORAGE = { "memory", "no-memory", "read", "write", "full-disk", "kill" }

---@type inject.Scenario[]
return {
  { name = "start", files = {}, command = "-e 'print(eye(2))'", faults = MEMORY },
  {
    name = "sound",
    files = { ["a.lua"] = SOUND },
    command = "a.lua --threads 3",
    faults = { "memory", "no-memory", "system" },
  },
  { name = "wrong", files = { ["a.lua"] = WRONG }, command = "a.lua", status = 1, faults = { "memory", "system" } },
  {
    name = "source",
    files = { ["relu.c"] = SOURCE, ["a.lua"] = SWEEP:format(-1) },
    command = "a.lua",
    faults = { "memory", "system", "write" },
    sample = 500,
  },
  {
    name = "search",
    files = { ["relu.c"] = SOURCE, ["a.lua"] = SWEEP:format(347) },
    command = "a.lua",
    status = 1,
    faults = { "memory", "system" },
    sample = 500,
  },
  { name = "stock", files = { ["a.lua"] = STOCK }, command = "a.lua", faults = { "memory", "no-memory", "system" } },
  { name = "models", files = MODELS, command = "a.lua", faults = { "memory", "no-memory", "read" } },
  {
    name = "create",
    files = GOLDENS,
    command = ACCEPT_OLD,
    faults = { "write", "full-disk", "kill" },
  },
  {
    name = "update",
    files = GOLDENS,
    prepare = { ACCEPT_OLD },
    command = "new.lua --update --db golden.db",
    faults = ALL,
  },
  {
    name = "merge",
    files = GOLDENS,
    prepare = {
      ACCEPT_OLD,
      "ours.lua --update --db golden.db",
      "old.lua --update --db base.db",
      "new.lua --update --db theirs.db",
    },
    command = "golden merge base.db golden.db theirs.db",
    faults = STORAGE,
  },
  {
    name = "prune",
    files = GOLDENS,
    prepare = { ACCEPT_OLD, [[-e 'os.rename("new.lua", "old.lua")']] },
    command = "golden prune old.lua --db golden.db",
    faults = STORAGE,
  },
  {
    name = "reports",
    files = GOLDENS,
    prepare = { ACCEPT_OLD },
    command = "old.lua --db golden.db --record --junit a.xml --json a.json --html a.html",
    faults = { "memory", "read", "write", "full-disk", "kill" },
  },
}
