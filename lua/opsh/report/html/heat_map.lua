-- Where the errors of a failed comparison lie, as an SVG.

local text = require "opsh.report.text"

local markup = text.markup
local heat_map = {}

local WIDTH, HEIGHT, LARGEST_CELL = 640, 224, 28

-- By the share of the tolerance used; the style sheet has a colour for each.
local LEVELS = {
  { up_to = 0.5, label = "up to 50%" },
  { up_to = 1, label = "up to 100%" },
  { up_to = 10, label = "over 100%" },
  { up_to = 1000, label = "over 10x" },
  { label = "over 1000x" },
}

---@param share number
---@return integer
local function level_of(share)
  for level = 1, #LEVELS - 1 do
    if share <= LEVELS[level].up_to then
      return level
    end
  end
  return #LEVELS
end

---One path per level, which keeps a page with many failures small.
---@param heat opsh.Heat
---@return string[]
local function paths(heat)
  local squares, drawn = {}, {}
  for i, share in ipairs(heat.cells) do
    local level = level_of(share)
    squares[level] = squares[level] or {}
    table.insert(squares[level], ("M%d %dh.9v.9h-.9z"):format((i - 1) % heat.columns, (i - 1) // heat.columns))
  end
  for level = 1, #LEVELS do
    drawn[#drawn + 1] = squares[level] and markup('<path class="heat%d" d="%s"/>', level, squares[level])
  end
  return drawn
end

---@return string[]
local function legend()
  local keys = {}
  for level, about in ipairs(LEVELS) do
    keys[level] = markup(' <span><i class="heat%d"></i>%s</span>', level, about.label)
  end
  return keys
end

---@param heat opsh.Heat
---@return string
function heat_map.figure(heat)
  if #heat.cells == 0 then
    return ""
  end
  local cell = math.min(LARGEST_CELL, WIDTH // heat.columns, HEIGHT // heat.rows)
  local caption = ("%s [%s], its last axis across. Share of the tolerance used:"):format(
    heat.slot,
    table.concat(heat.shape, ", ")
  )
  return markup(
    '<figure class="heat"><svg role="img" aria-label="Heat map of the errors" width="%d" viewBox="0 0 %d %d">%s</svg>'
      .. "<figcaption>%s%s</figcaption></figure>",
    cell * heat.columns,
    heat.columns,
    heat.rows,
    paths(heat),
    caption,
    legend()
  )
end

return heat_map
