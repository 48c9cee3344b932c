-- ONNX's own test cases as expected values, from Debian's libonnx-testdata.

local DATA = "/usr/share/libonnx-testdata/data/node/"

local function is_installed()
  local readable <close> = io.open(DATA)
  return readable ~= nil
end

local skip = not is_installed() and "needs Debian's libonnx-testdata" or nil

-- A case's files are input_0.pb, input_1.pb, ... and output_0.pb.
local function onnx_case(name, slots, attrs)
  local function load(file)
    return tensor.load(("%stest_%s/test_data_set_0/%s.pb"):format(DATA, name, file))
  end
  forward("ONNX " .. name) {
    skip = skip,
    attrs = attrs,
    inputs = function()
      local inputs = {}
      for position, slot in ipairs(slots) do
        inputs[slot] = load("input_" .. position - 1)
      end
      return inputs
    end,
    expect = not skip and { Out = load "output_0" } or nil,
  }
end

for _, names in ipairs {
  { onnx = "less", opsh = "less_than" },
  { onnx = "less_equal", opsh = "less_equal" },
  { onnx = "equal", opsh = "equal" },
  { onnx = "greater", opsh = "greater_than" },
} do
  spec(names.opsh)
  onnx_case(names.onnx, { "X", "Y" })
  onnx_case(names.onnx .. "_bcast", { "X", "Y" })
end

operator "onnx_softmax" {
  inputs = { "X" },
  outputs = { "Out" },
  attrs = { axis = { type = "int", default = -1 } },
  dtypes = { "float32", "float64" },
  infer = function(shapes)
    return shapes.X
  end,
  reference = function(t, attrs)
    local e = (t.X - t.X:max(attrs.axis, true)):exp()
    return e / e:sum(attrs.axis, true)
  end,
}

spec "onnx_softmax"
onnx_case("softmax_example", { "X" })
onnx_case("softmax_large_number", { "X" })
onnx_case("softmax_default_axis", { "X" })
onnx_case("softmax_negative_axis", { "X" }, { axis = -1 })
for axis = 0, 2 do
  onnx_case("softmax_axis_" .. axis, { "X" }, { axis = axis })
end
