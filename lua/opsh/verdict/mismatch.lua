-- The report on values that differ: how many, the worst of them, and their pattern.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local pattern = require "opsh.verdict.pattern"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local mismatch = {}

local SHOWN_ELEMENTS = 3
-- The analysis makes a dozen float64 copies, so a large tensor is taken in pieces.
local PIECE_ELEMENTS = 1 << 18

---@param source opsh.Tensor
---@param flat integer
---@return opsh.Tensor
local function element(source, flat)
  return source:reshape(-1):slice(0, flat, flat + 1)
end

---@param one opsh.Tensor one element
---@return string
local function hex(one)
  return "0x" .. one:bytes():reverse():gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end)
end

---An element's error and what was allowed, with enough digits to tell them apart.
---@param tolerance opsh.Tolerance
---@param flat integer
---@param got opsh.Tensor one element
---@param expected opsh.Tensor likewise
---@return string error
---@return string allowed
local function error_cells(tolerance, flat, got, expected)
  local own = fields.merge(tolerance, { bound = tolerance.bound and element(tolerance.bound, flat) })
  local gap = (got:to "float64" - expected:to "float64"):abs():get(0)
  local allowed, digits = gap / check.shares(got, expected, own):get(0), 2
  local function shown(number)
    return ("%." .. digits .. "g"):format(number)
  end
  while shown(gap) == shown(allowed) and gap > allowed do
    digits = digits + 1
  end
  return shown(gap), shown(allowed)
end

---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param tolerance opsh.Tolerance
---@param flat integer
---@return string[]
local function row(got, expected, tolerance, flat)
  local a, b = element(got, flat), element(expected, flat)
  local is_float = values.is_float(got)
  local rounded = is_float and tensors.rounded(b, got:dtype()) or b
  local index = values.shape_text(values.unravel(got:shape(), flat))
  local cells = { index, tensors.element_text(a, 0), tensors.element_text(rounded, 0) }
  if cells[2] == cells[3] then
    cells[2], cells[3] = ("%s (%s)"):format(cells[2], hex(a)), ("%s (%s)"):format(cells[3], hex(rounded))
  end
  if is_float and a:isfinite():all() and b:isfinite():all() then
    local ulps = check.ulps(a:get(0), b:get(0), got:dtype())
    cells[4] = (ulps < 1e7 and "%.0f" or "%.1e"):format(ulps)
    cells[5], cells[6] = error_cells(tolerance, flat, a, b)
  elseif is_float then
    cells[4] = "-"
  end
  return cells
end

---@param rows string[][]
---@return string[]
local function tabulate(rows)
  local widths, lines = {}, {}
  for _, cells in ipairs(rows) do
    for column, cell in ipairs(cells) do
      widths[column] = math.max(widths[column] or 0, #cell)
    end
  end
  for i, cells in ipairs(rows) do
    for column, cell in ipairs(cells) do
      cells[column] = cell .. (" "):rep(widths[column] - #cell)
    end
    lines[i] = ("  " .. table.concat(cells, "  ")):gsub(" +$", "")
  end
  return lines
end

---What is known of the wrong elements so far.
---@class opsh.Findings
---@field worst { flat: integer, rank: number }[] the worst of each piece
---@field lowest_ratio number
---@field highest_ratio number

---Among equal shares, as where nothing is allowed, the larger error is the worse.
---@param findings opsh.Findings
---@param got opsh.Tensor a piece, in float64
---@param expected opsh.Tensor likewise
---@param shares opsh.Tensor
---@param start integer the piece's flat index
local function add_findings(findings, got, expected, shares, start)
  local wrong, errors, ratios = shares:gt(1), (got - expected):abs(), got / expected
  errors = tensors.where(errors:isnan(), math.huge, errors)
  local ranks = tensors.where(shares:isfinite(), shares, 1e300 + errors:clamp(0, 1e16) * 1e284)
  for _ = 1, math.min(wrong:sum(), SHOWN_ELEMENTS) do
    local index = ranks:argmax()
    table.insert(findings.worst, { flat = start + index, rank = ranks:get(index) })
    ranks:set(index, 0)
  end
  findings.lowest_ratio = tensors.where(wrong, ratios, math.huge):minimum(findings.lowest_ratio):min()
  findings.highest_ratio = tensors.where(wrong, ratios, -math.huge):maximum(findings.highest_ratio):max()
end

---@param shares opsh.Tensor
---@return opsh.Tensor in two bytes each, with the wrong ones still above 1
local function compact(shares)
  return tensors.rounded(tensors.where(shares:gt(1), shares:maximum(1.01), shares), "bfloat16")
end

---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param tolerance opsh.Tolerance
---@return opsh.Findings
---@return opsh.Tensor shares
local function survey(got, expected, tolerance)
  local findings, pieces = { worst = {}, lowest_ratio = math.huge, highest_ratio = -math.huge }, {}
  for start = 0, got:numel() - 1, PIECE_ELEMENTS do
    local function piece(whole)
      return whole and whole:reshape(-1):slice(0, start, math.min(start + PIECE_ELEMENTS, got:numel()))
    end
    local a, b = piece(got), piece(expected)
    local shares = check.shares(a, b, fields.merge(tolerance, { bound = piece(tolerance.bound) }))
    if shares:gt(1):any() then
      add_findings(findings, a:to "float64", b:to "float64", shares, start)
    end
    pieces[#pieces + 1] = got:numel() > PIECE_ELEMENTS and compact(shares) or shares
  end
  table.sort(findings.worst, function(a, b)
    return a.rank > b.rank or a.rank == b.rank and a.flat < b.flat
  end)
  return findings, tensors.concat(pieces):reshape(got:shape())
end

---A wrong constant shows as one ratio throughout.
---@param findings opsh.Findings
---@return string?
local function common_ratio(findings)
  local low, high = findings.lowest_ratio, findings.highest_ratio
  if low == 0 and high == 0 then
    return "every wrong element is 0"
  elseif high - low <= 0.01 * math.min(math.abs(low - 1), math.abs(low)) and high < math.huge then
    return ("every wrong element is %.6g times the expected one"):format((low + high) / 2)
  end
end

---@param slot string
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@param tolerance opsh.Tolerance
---@param origin string where the expected values come from
---@return string[] lines
---@return opsh.Heat
function mismatch.report(slot, got, expected, tolerance, origin)
  local findings, shares = survey(got, expected, tolerance)
  local wrong = shares:gt(1)
  local count = wrong:sum()
  local header = { "index", "got", "expected" }
  local rows = { values.is_float(got) and table.move({ "ULPs", "error", "allowed" }, 1, 3, 4, header) or header }
  for i = 1, math.min(count, SHOWN_ELEMENTS) do
    rows[i + 1] = row(got, expected, tolerance, findings.worst[i].flat)
  end
  local lines = tabulate(rows)
  local summary = "%s (%s): %d of %d elements differ from %s"
  table.insert(lines, 1, summary:format(slot, values.describe(got), count, got:numel(), origin))
  local where = got:numel() > 1 and pattern.describe(wrong)
  local ratio = count > 1 and values.is_float(got) and common_ratio(findings)
  if where or ratio then
    lines[#lines + 1] = "pattern: " .. (where and ratio and where .. "; " .. ratio or where or ratio)
  end
  return lines, pattern.heat(slot, shares)
end

return mismatch
