local bytes = require "file_bytes"

local function shard(name)
  return bytes.safetensors(('{"%s":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}}'):format(name), "1234")
end

return {
  suffix = ".safetensors.index.json",
  try = require "tensor_file",
  beside = { ["1.safetensors"] = shard "a", ["2.safetensors"] = shard "b" },
  words = { "{", "}", "[", "]", '"', ",", ":", "\\", "\\u0000", "../", "./", "/", '"weight_map":{},', '"c":"",' },
  seeds = {
    '{"metadata": {"total_size": 8}, "weight_map": {"a": "1.safetensors", "b": "./2.safetensors"}}',
    '{"weight_map":{"\\u0061":"1.safetensors"}}',
  },
}
