-- An ONNX model's initializers: those of its main graph. The nodes, and so any subgraphs and constants, are skipped.

local catalog = require "opsh.formats.catalog"
local onnx = require "opsh.formats.onnx"
local protobuf = require "opsh.formats.protobuf"
local refusal = require "opsh.formats.refusal"

local DELIMITED = protobuf.DELIMITED
local LONGEST_NAME = 0xffff

local MODEL = { name = "ModelProto", [7] = { name = "graph", wire = DELIMITED } }
local GRAPH = {
  name = "GraphProto",
  [5] = { name = "initializer", wire = DELIMITED },
  [15] = { name = "sparse_initializer", wire = DELIMITED },
}
local SPARSE = { name = "SparseTensorProto", [1] = { name = "values", wire = DELIMITED } }
local NAMED = { name = "TensorProto", [8] = { name = "name", wire = DELIMITED } }

---@param input opsh.Source
---@param extent opsh.Extent
---@return string
local function name_of(input, extent)
  return protobuf.text(input, protobuf.read(input:part(extent), NAMED).name, LONGEST_NAME, "an initializer's name")
end

---@return opsh.Member
local function describe_sparse()
  return { unreadable = "a sparse tensor, which is not read" }
end

---@param members opsh.Catalog
---@param input opsh.Source
---@param graph opsh.Extent
local function add_initializers(members, input, graph)
  for field, extent in protobuf.fields(input:part(graph), GRAPH) do
    if field.name == "initializer" then
      members:add(name_of(input, extent), function()
        return onnx.describe(input:part(extent))
      end)
    else
      members:add(name_of(input, protobuf.read(input:part(extent), SPARSE).values or extent), describe_sparse)
    end
  end
end

local onnx_model = {}

---@param input opsh.Source
---@return opsh.Catalog
function onnx_model.open(input)
  local members, has_graph = catalog.new(), false
  for _, graph in protobuf.fields(input, MODEL) do
    add_initializers(members, input, graph)
    has_graph = true
  end
  if not has_graph then
    refusal.raise "not an ONNX model: it has no graph"
  end
  return members
end

return onnx_model
