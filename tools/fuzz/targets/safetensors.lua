local bytes = require "file_bytes"
local file = require "opsh.file"
local try = require "tensor_file"

local W = '"w\\u00f6\\ud83d\\ude00":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8],"x":[1.5e3,{"y":null}]}'
local N = '"n":{"dtype":"BOOL","shape":[],"data_offsets":[8,9]}'
local NONE = '"none":{"dtype":"F64","shape":[0,3],"data_offsets":[0,0]}'

return {
  suffix = ".safetensors",
  words = { "{", "}", "[", "]", '"', ",", ":", "\\", "\\ud800", "null", "F32", '"__metadata__":{},', N .. "," },
  seeds = {
    bytes.safetensors("{" .. W .. "," .. N .. "}  ", "123456789"),
    bytes.safetensors('{"__metadata__":{"format":"pt"}, ' .. NONE .. "}"),
  },
  -- Most edits change the header's length, so an input that is refused gets a second try with that corrected.
  try = function(input, path)
    local message, header, data = try(input, path), input:match "^........(.*} *)(.*)"
    if message and header then
      assert(file.write(path, bytes.safetensors(header, data)))
      return try(input, path)
    end
    return message
  end,
}
