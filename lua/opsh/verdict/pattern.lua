-- Where the wrong elements lie: words for their pattern, and a heat map.

local tensors = require "opsh.core.tensor"

local pattern = {}

local HEAT_ROWS, HEAT_COLUMNS = 32, 64

---@param wrong opsh.Tensor bool
---@param axis integer
---@return opsh.Tensor marks true for the indices along `axis` that hold a wrong element
local function wrong_indices(wrong, axis)
  local before = 1
  for earlier = 0, axis - 1 do
    before = before * wrong:size(earlier)
  end
  return wrong:reshape({ before, wrong:size(axis), -1 }):any(2):any(0)
end

---@param marks opsh.Tensor
---@param first integer
---@param count integer
---@return integer? nil unless they are evenly spaced
local function spacing(marks, first, count)
  local step = count > 1 and marks:slice(0, first + 1):argmax() + 1 or 1
  local last = first + (count - 1) * step
  local is_even = last < marks:numel()
    and marks:slice(0, first + 1, last + 1):reshape({ count - 1, step }):slice(1, step - 1):all()
  return is_even and step or nil
end

---@param marks opsh.Tensor
---@return string?
local function describe_indices(marks)
  local size, count, first = marks:numel(), marks:sum(), marks:argmax()
  if count == size then
    return nil
  end
  local step = spacing(marks, first, count)
  local last = step and first + (count - 1) * step
  if count == 1 then
    return last == size - 1 and "the last" or first == 0 and "the first" or ("index %d"):format(first)
  elseif step == 1 then
    return last == size - 1 and ("the last %d"):format(count)
      or first == 0 and ("the first %d"):format(count)
      or ("indices %d to %d"):format(first, last)
  elseif step and count > 2 and first < step and last + step >= size then
    return ("indices %d, %d, %d and so on"):format(first, first + step, first + 2 * step)
  elseif first >= 8 and count >= 8 and 2 * count > size - first then
    return ("indices from %d on"):format(first)
  end
end

---Such as "only the last 3 of axis 1".
---@param wrong opsh.Tensor bool, with some element set
---@return string?
function pattern.describe(wrong)
  local parts, is_several = {}, wrong:sum() > 1
  for axis = 0, wrong:rank() - 1 do
    local words = describe_indices(wrong_indices(wrong, axis))
    -- A lone element's index says it all, unless it ends the axis.
    words = (is_several or words == "the last") and words or nil
    parts[#parts + 1] = words and ("%s of axis %d"):format(words, axis)
  end
  return #parts > 0 and "only " .. table.concat(parts, ", and only ") or nil
end

---@param matrix opsh.Tensor
---@param axis integer
---@param most integer
---@return opsh.Tensor
local function pool(matrix, axis, most)
  local size, bands = matrix:size(axis), {}
  if size <= most then
    return matrix
  end
  for band = 1, most do
    bands[band] = matrix:slice(axis, size * (band - 1) // most, size * band // most):max(axis, true)
  end
  return tensors.concat(bands, axis)
end

---@param slot string
---@param shares opsh.Tensor not empty
---@return opsh.Heat
function pattern.heat(slot, shares)
  local matrix = shares:reshape { -1, shares:rank() > 0 and shares:size(-1) or 1 }
  local cells = pool(pool(matrix, 0, HEAT_ROWS), 1, HEAT_COLUMNS)
  local rows, columns = cells:size(0), cells:size(1)
  return { slot = slot, shape = shares:shape(), rows = rows, columns = columns, cells = cells:reshape(-1):totable() }
end

return pattern
