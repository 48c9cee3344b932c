-- A spec that holds the stock operators to ONNX's test cases, from Debian's libonnx-testdata: `make test-onnx`.
-- A case that asks for what no stock operator does is skipped, with the reason.

local fields = require "opsh.fields"
local lfs = require "opsh.core.lfs"
local mappings = require "mappings"
local read_model = require "model"

local DATA = "/usr/share/libonnx-testdata/data/"

-- Version 1.12 has no such operator. Its Adam adds the decay to the gradient, and eps before the correction.
local WITHOUT_CASES = "adamw attention gelu mish mse_loss rms_norm rope rsqrt silu sort swiglu var"

local is_covered = {}

local function map(kind, load)
  local name, inputs, attrs, expect = mappings[kind](load())
  local first = ops[name].inputs[1]
  if not (first.dtype or fields.index_of(ops[name].dtypes, inputs[first.name]:dtype())) then
    error { why = "integers" }
  end
  return name, { inputs = inputs, attrs = attrs, expect = expect }
end

local function add_case(title, kind, load)
  local ok, name, case = pcall(map, kind, load)
  if ok then
    is_covered[name] = true
    spec(name)
    forward(title)(case)
  else
    spec(kind)
    test(title) { error, skip = name.why or error(title .. ": " .. name) }
  end
end

for _, suite in ipairs { "node", "pytorch-converted" } do
  local names = {}
  for name in lfs.dir(DATA .. suite) do
    names[name] = name:find "^test_"
  end
  for _, name in ipairs(fields.sorted_keys(names)) do
    local kind, load = read_model(("%s%s/%s"):format(DATA, suite, name))
    if mappings[kind] then
      add_case(suite .. " " .. name, kind, load)
    end
  end
end

spec "stock"
test "every operator that ONNX has is covered"(function()
  for name in pairs(require("opsh.stock").family_of) do
    assert(is_covered[name] or (" " .. WITHOUT_CASES .. " "):find(" " .. name .. " "), name .. " has no case")
  end
end)
