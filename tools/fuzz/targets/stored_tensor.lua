-- A golden's tensor whose checksum is right, but whose description need not be: "DTYPE;SHAPE;LOD;DATA".

local goldens = require "opsh.store.goldens"
local problem = require "opsh.problem"
local records = require "opsh.store.records"
local stored = require "opsh.report.stored"

local store = goldens.open "/dev/null"
store.db:run "PRAGMA query_only = OFF"

local function try(input)
  local dtype, shape, lod, data = input:match "^([^;]*);?([^;]*);?([^;]*);?(.*)"
  local part = { slot = "Out", item = 0, dtype = dtype, shape = shape, lod = lod ~= "" and lod or nil, data = data }
  records.save(store.db, { kind = records.GOLDEN, row = { id = "a", inputs = "" }, parts = { part } })
  local ok, golden = pcall(store.get, store, "a")
  if not ok then
    return assert(problem.is(golden) and golden.message, golden)
  end
  assert(#golden.outputs.Out:bytes() == #data)
  stored.golden.details(golden, {}, true)
end

return {
  try = try,
  words = { "[", "]", ",", ";", "[]", "0,", "bool", "bfloat16", "uint64" },
  seeds = {
    "float32;[2,3];;" .. ("\0\1\2\3"):rep(6),
    "int64;[3,1];[[0,2],[0,1,3]];" .. ("\1"):rep(24),
    "bool;[];;\1",
    "float16;[4,0,2];[[0,4]];",
  },
}
