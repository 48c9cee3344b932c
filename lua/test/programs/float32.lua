-- Sums and products as a float32 kernel takes them: every addition rounds, in an order that `random` picks.

local float32 = {}

local function slices(x, axis)
  local terms = {}
  for i = 1, x:size(axis) do
    terms[i] = x:slice(axis, i - 1, i)
  end
  return terms
end

local function in_turn(terms, first, last, stride)
  local total = terms[first]
  for i = first + stride, last, stride do
    total = total + terms[i]
  end
  return total
end

local function pairwise(terms, first, last)
  local middle = (first + last) // 2
  return first == last and terms[first] or pairwise(terms, first, middle) + pairwise(terms, middle + 1, last)
end

local function in_lanes(terms)
  local lanes = {}
  for lane = 1, math.min(4, #terms) do
    lanes[lane] = in_turn(terms, lane, #terms, 4)
  end
  return pairwise(lanes, 1, #lanes)
end

local function add_up(random, terms)
  local order = random:int(1, 4)
  if order <= 2 then
    return order == 1 and in_turn(terms, 1, #terms, 1) or in_turn(terms, #terms, 1, -1)
  end
  return order == 3 and pairwise(terms, 1, #terms) or in_lanes(terms)
end

---Keeps the axis. With a `start`, the accumulator begins at that.
function float32.sum(random, x, axis, start)
  local terms = slices(x, axis)
  if start then
    table.insert(terms, 1, start)
  end
  return add_up(random, terms)
end

function float32.mean(random, x, axis)
  local form, count = random:int(1, 4), x:size(axis)
  if form == 1 then
    return float32.sum(random, x, axis) / count
  elseif form == 2 then
    return float32.sum(random, x, axis) * (1 / count)
  elseif form == 3 then
    return float32.sum(random, x / count, axis)
  end
  local mean
  for i, term in ipairs(slices(x, axis)) do
    mean = mean and mean + (term - mean) / i or term
  end
  -- A running mean is sound only for finite numbers of a moderate size.
  return where(x:abs():lt(1e37):all(axis, true), mean, float32.sum(random, x, axis) / count)
end

function float32.cumsum(x, axis)
  local terms = slices(x, axis)
  for i = 2, #terms do
    terms[i] = terms[i - 1] + terms[i]
  end
  return concat(terms, axis)
end

function float32.fma(a, b, c)
  return require("opsh.core.tensor").rounded(a:to "float64" * b + c, "float32")
end

function float32.matmul(random, a, b, start)
  local columns, rows, terms = slices(a, 1), slices(b, 0), { start }
  if random:int(1, 3) == 1 then
    local total = start or zeros({}, "float32")
    for i, column in ipairs(columns) do
      total = float32.fma(column, rows[i], total)
    end
    return total
  end
  for i, column in ipairs(columns) do
    table.insert(terms, column * rows[i])
  end
  return add_up(random, terms)
end

return float32
