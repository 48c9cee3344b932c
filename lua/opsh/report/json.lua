-- The run's events as one JSON object. dkjson would round floats, write an infinite error as null and pass invalid
-- UTF-8 through, so the values are encoded here.

local machine = require "opsh.store.machine"
local output = require "opsh.report.output"
local text = require "opsh.report.text"

local json = {}

-- The fields that are written, in order. A field's object has the fields listed under its name.
local FIELDS = {
  report = { "version", "passed", "failed", "skipped", "inconclusive", "seconds", "cpu", "run", "results" },
  run = { "paths", "seed", "isa", "threads", "shard", "database" },
  shard = { "index", "count" },
  results = { "id", "op", "kind", "name", "file", "line", "status", "seconds", "outcomes" },
  outcomes = {
    "kernel",
    "status",
    "lines",
    "note",
    "printed",
    "replay",
    "worst_error",
    "tolerance_used",
    "heat",
    "timing",
    "coverage",
  },
  coverage = { "ran", "total", "files" },
  files = { "path", "ran", "missed" },
  heat = { "slot", "shape", "rows", "columns", "cells" },
  timing = { "median", "spread", "bytes_per_second", "baseline", "against", "ratio", "limit" },
}

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }

---@param byte string
---@return string
local function escape(byte)
  return ESCAPES[byte] or ("\\u%04x"):format(byte:byte())
end

---@param value number
---@return string
local function encode_number(value)
  if value ~= value then
    return '"NaN"'
  elseif math.abs(value) == math.huge then
    return value > 0 and '"Infinity"' or '"-Infinity"'
  elseif math.type(value) == "integer" then
    return tostring(value)
  end
  local short = ("%.15g"):format(value)
  return tonumber(short) == value and short or ("%.17g"):format(value)
end

---@param value any
---@param name string the field that holds it
---@return string
local function encode(value, name)
  if type(value) == "string" then
    return '"' .. text.utf8(value):gsub('[\0-\31"\\\127]', escape) .. '"'
  elseif type(value) == "number" then
    return encode_number(value)
  end
  local items = {}
  if value[1] ~= nil or next(value) == nil then
    for i, item in ipairs(value) do
      items[i] = (name == "results" and "\n" or "") .. encode(item, name)
    end
    return "[" .. table.concat(items, ",") .. "]"
  end
  for _, field in ipairs(FIELDS[name]) do
    items[#items + 1] = value[field] and ('"%s":%s'):format(field, encode(value[field], field)) or nil
  end
  return "{" .. table.concat(items, ",") .. "}"
end

---@param path string
---@return opsh.Reporter
function json.new(path)
  return output.file_reporter(path, function(run, summary)
    local report = setmetatable({ version = 1, cpu = machine.current().cpu, run = run }, { __index = summary })
    return encode(report, "report") .. "\n"
  end)
end

return json
