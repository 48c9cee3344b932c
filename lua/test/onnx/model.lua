-- Reads one of ONNX's test cases, if its model is a single node.

local file = require "opsh.file"

local VARINT, FIXED64, DELIMITED = 0, 1, 2

local function varint(bytes, at)
  local value, shift = 0, 0
  repeat
    local byte = bytes:byte(at)
    value, shift, at = value | (byte & 0x7f) << shift, shift + 7, at + 1
  until byte < 0x80
  return value, at
end

-- A protobuf message as lists of values, by field number.
local function decode(bytes)
  local message, at = {}, 1
  while at <= #bytes do
    local tag, value
    tag, at = varint(bytes, at)
    if tag & 7 == VARINT then
      value, at = varint(bytes, at)
    elseif tag & 7 == DELIMITED then
      value, at = varint(bytes, at)
      value, at = bytes:sub(at, at + value - 1), at + value
    else
      value, at = string.unpack(tag & 7 == FIXED64 and "<d" or "<f", bytes, at)
    end
    message[tag >> 3] = message[tag >> 3] or {}
    table.insert(message[tag >> 3], value)
  end
  return message
end

local GRAPH = 7
local NODES, GRAPH_INPUTS = 1, 11
local INPUTS, OUTPUTS, OP_TYPE, ATTRIBUTES = 1, 2, 4, 5
local NAME, FLOAT, INT, STRING, INTS = 1, 2, 3, 4, 8

local function read_attrs(node)
  local attrs = {}
  for _, bytes in ipairs(node[ATTRIBUTES] or {}) do
    local attr = decode(bytes)
    attrs[attr[NAME][1]] = attr[INTS] or (attr[FLOAT] or attr[INT] or attr[STRING] or {})[1]
  end
  return attrs
end

-- Returns the node's type, and a function that gives its inputs, attributes and outputs. An absent input is nil.
return function(folder)
  local graph = decode(decode(assert(file.read(folder .. "/model.onnx")))[GRAPH][1])
  if #graph[NODES] ~= 1 then
    return nil
  end
  local node = decode(graph[NODES][1])
  local function load(kind, number)
    return tensor.load(("%s/test_data_set_0/%s_%d.pb"):format(folder, kind, number))
  end
  return node[OP_TYPE][1],
    function()
      local by_name, given, inputs, outputs = tensor.load(folder .. "/model.onnx"), 0, {}, {}
      for _, bytes in ipairs(graph[GRAPH_INPUTS]) do
        local name = decode(bytes)[NAME][1]
        if not by_name[name] then
          by_name[name], given = load("input", given), given + 1
        end
      end
      for i, name in ipairs(node[INPUTS]) do
        inputs[i] = by_name[name]
      end
      for i in ipairs(node[OUTPUTS]) do
        outputs[i] = load("output", i - 1)
      end
      return inputs, read_attrs(node), outputs
    end
end
