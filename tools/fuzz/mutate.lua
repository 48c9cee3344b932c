-- Returns mutate(input, others, words): the input after a few random edits, drawn with math.random.

local random = math.random

local EDGES = { 0, 1, -1, 9, 10, 127, 128, 255, 65535, 1 << 31, 0xffffffff, 1 << 32, 1 << 48, math.maxinteger }

local function choose(list)
  return list[random(#list)]
end

local function edge()
  return choose(EDGES) + choose { 0, 0, 1, -1 }
end

local function slice(text)
  local from = random(#text + 1)
  return text:sub(from, from + random(0, 24))
end

-- Each takes the input from some position on, and returns what replaces it.
local EDITS = {
  function(rest)
    return string.char((rest:byte() or 0) ~ 1 << random(0, 7)) .. rest:sub(2)
  end,
  function(rest)
    return string.char(random(0, 255)) .. rest:sub(random(2))
  end,
  function(rest)
    local width = 1 << random(0, 3)
    return ("<i8"):pack(edge()):sub(1, width) .. rest:sub(width + 1)
  end,
  function(rest)
    return (rest:gsub("%d+", choose { tostring(edge()), tostring(random(0, 9)), ("9"):rep(20) }, 1))
  end,
  function(rest)
    return rest:sub(random(8) == 1 and #rest + 1 or random(2, 9))
  end,
  function(rest)
    return rest:sub(1, random(4)):rep(choose { 1, 10, 500 }) .. rest
  end,
  function(rest, others)
    local piece = slice(choose(others))
    return piece .. rest:sub(choose { 1, #piece + 1 })
  end,
  function(rest, _, words)
    local word = choose(words)
    return word .. rest:sub(choose { 1, #word + 1 })
  end,
}

return function(input, others, words)
  for _ = 1, choose { 1, 1, 2, 4 } do
    local cut = random(0, #input)
    input = input:sub(1, cut) .. choose(EDITS)(input:sub(cut + 1), others, words)
  end
  return input
end
