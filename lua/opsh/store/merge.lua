-- Three-way merge of golden databases, record by record.

local records = require "opsh.store.records"

local merge = {}

---@param a? opsh.Row
---@param b? opsh.Row
---@return boolean
local function same(a, b)
  return (a and a.checksum) == (b and b.checksum)
end

---@param base? opsh.Row
---@param row? opsh.Row
---@return string
local function what_happened(base, row)
  return not row and "removed" or base and "changed" or "added"
end

---@param databases opsh.Database[] the base, ours and theirs
---@param winner? "ours"|"theirs"
---@return { kind: opsh.RecordKind, key: opsh.Row }[] wanted the records to take from theirs
---@return string[] conflicts
local function plan(databases, winner)
  local wanted, conflicts = {}, {}
  for _, kind in ipairs(records.KINDS) do
    for _, entry in ipairs(records.align(kind, databases)) do
      local base, ours, theirs = entry[1], entry[2], entry[3]
      local is_news = not same(theirs, base) and not same(theirs, ours)
      if is_news and (same(ours, base) or winner == "theirs") then
        wanted[#wanted + 1] = { kind = kind, key = entry.key }
      elseif is_news and not winner then
        local title = records.title(kind, entry.key)
        conflicts[#conflicts + 1] = ("%s: %s in ours, %s in theirs"):format(
          title,
          what_happened(base, ours),
          what_happened(base, theirs)
        )
      end
    end
  end
  return wanted, conflicts
end

---Brings into `ours` what `theirs` has changed since `base`. If any record conflicts, nothing is written.
---@param base_path string
---@param ours_path string
---@param theirs_path string
---@param winner? "ours"|"theirs" settles the conflicts
---@return string[] conflicts
function merge.three_way(base_path, ours_path, theirs_path, winner)
  local base <close> = records.read(base_path)
  local theirs <close> = records.read(theirs_path)
  -- A record that damage has hidden would look removed.
  base:verify()
  theirs:verify()
  return records.write(ours_path, function(ours)
    local wanted, conflicts = plan({ base, ours, theirs }, winner)
    for _, change in ipairs(#conflicts == 0 and wanted or {}) do
      local record = records.load(theirs, change.kind, change.key)
      if record then
        records.save(ours, record)
      else
        records.remove(ours, change.kind, change.key)
      end
    end
    return conflicts
  end)
end

return merge
