-- Goldens and timing baselines as a run sees them: tensors and numbers, not rows.

local origin = require "opsh.store.origin"
local records = require "opsh.store.records"
local tensors = require "opsh.core.tensor"

local goldens = {
  -- Of one tensor. SQLite's limit on a row is 10^9 bytes.
  most_bytes = 999000000,
}

---@class opsh.Golden
---@field id string
---@field inputs string one line that describes the inputs and attributes, with a digest
---@field outputs table<string, opsh.Tensor|opsh.Array>
---@field file? string the spec that declares it; `prune` needs it to tell whose it is

---@class opsh.Baseline
---@field id string
---@field kernel string
---@field machine opsh.Machine
---@field inputs string
---@field seconds number per call
---@field spread number
---@field calibration table<string, number> seconds, by the name of the load
---@field file? string

---A shape or a LoD as it is stored, such as "[5,1]".
---@param list (integer|integer[])[]
---@return string
function goldens.list_text(list)
  local items = {}
  for i, item in ipairs(list) do
    items[i] = type(item) == "table" and goldens.list_text(item) or item
  end
  return "[" .. table.concat(items, ",") .. "]"
end

---@param text string
---@return any[]
local function parse_list(text)
  local list, nested = {}, text:find "^%[%["
  for item in text:sub(2):gmatch(nested and "%b[]" or "%d+") do
    list[#list + 1] = nested and parse_list(item) or math.tointeger(tonumber(item))
  end
  assert(goldens.list_text(list) == text, "a shape or LoD is malformed")
  return list
end

---@param map table<string, any>
---@return string[]
local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@param part opsh.Row
---@return opsh.Tensor
local function tensor_of(part)
  local value = tensors.from_bytes(part.data, part.dtype, parse_list(part.shape))
  return part.lod and value:with_offsets(parse_list(part.lod)) or value
end

---One tensor of a golden, or an empty array.
---@class opsh.Piece
---@field slot string
---@field item integer
---@field items? integer the length of the array that it is in
---@field value? opsh.Tensor

---In order, so that the same updates give the same file and the same text.
---@param golden opsh.Golden
---@return opsh.Piece[]
function goldens.pieces(golden)
  local pieces = {}
  for _, slot in ipairs(sorted_keys(golden.outputs)) do
    local value = golden.outputs[slot] --[[@as any]]
    if tensors.is_tensor(value) then
      pieces[#pieces + 1] = { slot = slot, item = 0, value = value }
    else
      for item = 0, math.max(#value - 1, 0) do
        pieces[#pieces + 1] =
          { slot = slot, item = item, items = #value, value = #value > 0 and value:get(item) or nil }
      end
    end
  end
  return pieces
end

---@param golden opsh.Golden
---@return opsh.Record
local function golden_record(golden)
  local parts = goldens.pieces(golden) --[[@as opsh.Row[] ]]
  for _, part in ipairs(parts) do
    local value = part.value
    if value then
      local offsets = value:offsets()
      part.dtype, part.shape, part.data = value:dtype(), goldens.list_text(value:shape()), value:bytes()
      part.lod = offsets and goldens.list_text(offsets)
    end
  end
  return { kind = records.GOLDEN, row = { id = golden.id, inputs = golden.inputs }, parts = parts }
end

---@param parts opsh.Row[]
---@return table<string, opsh.Tensor|opsh.Array>
local function outputs_of(parts)
  local outputs, lists = {}, {}
  for _, part in ipairs(parts) do
    if part.items then
      lists[part.slot] = lists[part.slot] or { length = part.items }
      lists[part.slot][part.item + 1] = part.items > 0 and tensor_of(part) or nil
    else
      outputs[part.slot] = tensor_of(part)
    end
  end
  for slot, list in pairs(lists) do
    assert(#list == list.length, "an array lacks a tensor")
    outputs[slot] = tensors.array(table.move(list, 1, #list, 1, {}))
  end
  return outputs
end

---@param id string
---@param kernel string
---@param machine opsh.Machine
---@return opsh.Row
local function baseline_key(id, kernel, machine)
  return { id = id, kernel = kernel, cpu = machine.cpu, isa = machine.isa, threads = machine.threads }
end

---@param baseline opsh.Baseline
---@return opsh.Record
local function baseline_record(baseline)
  local row, parts = baseline_key(baseline.id, baseline.kernel, baseline.machine), {}
  row.inputs, row.seconds, row.spread = baseline.inputs, baseline.seconds, baseline.spread
  for i, load in ipairs(sorted_keys(baseline.calibration)) do
    parts[i] = { load = load, load_seconds = baseline.calibration[load] }
  end
  return { kind = records.BASELINE, row = row, parts = parts }
end

---@class opsh.GoldenStore
---@field db opsh.Database
local Store = {}
Store.__index = Store

---@param id string
---@return opsh.Golden?
function Store:get(id)
  local record = records.load(self.db, records.GOLDEN, { id = id })
  if not record then
    return nil
  end
  local ok, outputs = pcall(outputs_of, record.parts)
  if not ok then
    self.db:refuse("cannot read the golden %s: %s", id, tostring(outputs):gsub("^%[.-%]:%d+: ", ""))
  end
  return { id = id, inputs = record.row.inputs, outputs = outputs }
end

---@param id string
---@param kernel string
---@param machine opsh.Machine
---@return opsh.Baseline?
function Store:baseline(id, kernel, machine)
  local record = records.load(self.db, records.BASELINE, baseline_key(id, kernel, machine))
  if not record then
    return nil
  end
  local row, calibration = record.row, {}
  for _, part in ipairs(record.parts) do
    calibration[part.load] = part.load_seconds
  end
  return {
    id = id,
    kernel = kernel,
    machine = { cpu = row.cpu, isa = row.isa, threads = row.threads },
    inputs = row.inputs,
    seconds = row.seconds,
    spread = row.spread,
    calibration = calibration,
  }
end

function Store:close()
  self.db:close()
end
Store.__close = Store.close

---A missing file counts as empty. No lock is held between calls, so the process may fork.
---@param path string
---@return opsh.GoldenStore
function goldens.open(path)
  return setmetatable({ db = records.read(path) }, Store)
end

---Adds or replaces these, in one transaction, and touches nothing else.
---@param path string
---@param accepted { goldens?: opsh.Golden[], baselines?: opsh.Baseline[] }
---@return integer changed how many were new or different
function goldens.update(path, accepted)
  return records.write(path, function(db)
    local changed = 0
    local function save(list, record_of)
      for _, entry in ipairs(list or {}) do
        local record = record_of(entry)
        record.row.spec = entry.file and origin.of(path, entry.file)
        changed = changed + (records.save(db, record) and 1 or 0)
      end
    end
    save(accepted.goldens, golden_record)
    save(accepted.baselines, baseline_record)
    return changed
  end)
end

return goldens
