-- Pairs of token sequences: drawing them, and laying them out as edit_distance's inputs.

local tensors = require "opsh.core.tensor"

local sequences = {}

---@alias opsh.Pair integer[][] the hypothesis, then the reference

local SLOTS = { "Hyps", "Refs" }

---Small alphabets make many alignments tie; the others hold tokens that are equal in some of their bits.
---@type (fun(random: opsh.Random): integer[])[]
sequences.VOCABULARIES = {
  function()
    return { 0, 1, 2, 3 }
  end,
  function(random)
    return random:randint(0, 50000, { 400 }):totable()
  end,
  function()
    return { 1, 2 }
  end,
  function(random)
    local base, tokens = random:bits({}, "int64"):get(), {}
    for i, bit in ipairs { 0, 8, 16, 31, 32, 40, 52, 63 } do
      tokens[i] = base ~ 1 << bit
    end
    return { base, table.unpack(tokens) }
  end,
  function()
    return tensors.arange(26, "int64"):totable()
  end,
  function()
    return { 0, -1, 1, 255, 256, 65536, 1 << 32, -(1 << 32), 1 << 53, (1 << 53) + 1, math.maxinteger, math.mininteger }
  end,
  function(random)
    return random:bits({ 3000 }, "int64"):totable()
  end,
}

---@param random opsh.Random
---@param vocabulary integer[]
---@param length integer
---@return integer[]
local function text(random, vocabulary, length)
  local tokens = random:randint(1, #vocabulary + 1, { length }):totable()
  for i, index in ipairs(tokens) do
    tokens[i] = vocabulary[index]
  end
  return tokens
end

---@param random opsh.Random
---@param vocabulary integer[]
---@param source integer[]
---@param rate number
---@return integer[]
local function edited(random, vocabulary, source, rate)
  local tokens, i = {}, 1
  while i <= #source do
    local edit = random:uniform() < rate and random:int(1, 4)
    if edit == 4 and i < #source then
      tokens[#tokens + 1], tokens[#tokens + 2], i = source[i + 1], source[i], i + 1
    elseif edit ~= 1 then
      tokens[#tokens + 1] = edit and vocabulary[random:int(1, #vocabulary)] or source[i]
    end
    i = edit == 2 and i or i + 1
  end
  return tokens
end

---How a reference derives from its hypothesis, before it is cut or filled to its length.
---@type (fun(random: opsh.Random, vocabulary: integer[], source: integer[]): integer[])[]
sequences.RELATIONS = {
  function(random, vocabulary, source)
    return edited(random, vocabulary, source, 0.2)
  end,
  function()
    return {}
  end,
  -- The best alignment lies far from the diagonal, on one side or the other.
  function(random, _, source)
    return table.move(source, #source // random:int(2, 5) + 1, #source, 1, {})
  end,
  function(random, vocabulary, source)
    return edited(random, vocabulary, source, math.min(0.3, 3 / (#source + 1)))
  end,
  function(random, vocabulary, source)
    local shift = #source // random:int(2, 5) + 1
    return table.move(source, 1, #source, shift + 1, text(random, vocabulary, shift))
  end,
  function(_, _, source)
    return table.move(source, 1, #source, 1, {})
  end,
}

---@param random opsh.Random
---@param vocabulary integer[]
---@param relation integer
---@param lengths integer[]
---@return opsh.Pair
function sequences.pair(random, vocabulary, relation, lengths)
  local hypothesis = text(random, vocabulary, lengths[1])
  local derived = sequences.RELATIONS[relation](random, vocabulary, hypothesis)
  return { hypothesis, table.move(derived, 1, math.min(#derived, lengths[2]), 1, text(random, vocabulary, lengths[2])) }
end

---@param pairs opsh.Pair[]
---@return opsh.Values
function sequences.packed(pairs)
  local inputs = {}
  for side, slot in ipairs(SLOTS) do
    local tokens, lengths = {}, {}
    for i, pair in ipairs(pairs) do
      lengths[i] = #pair[side]
      table.move(pair[side], 1, lengths[i], #tokens + 1, tokens)
    end
    inputs[slot] = tensors.construct(nil, tokens, "int64"):reshape({ #tokens, 1 }):with_lengths { lengths }
  end
  return inputs
end

---@param pairs opsh.Pair[]
---@param extra integer[] columns beyond the longest sequence, for each side
---@param filler fun(other: integer[], column: integer): integer
---@return opsh.Values
function sequences.padded(pairs, extra, filler)
  local inputs = {}
  for side, slot in ipairs(SLOTS) do
    local width, tokens, lengths = extra[side], {}, {}
    for i, pair in ipairs(pairs) do
      lengths[i], width = #pair[side], math.max(width, #pair[side] + extra[side])
    end
    for _, pair in ipairs(pairs) do
      for column = 1, width do
        tokens[#tokens + 1] = pair[side][column] or filler(pair[3 - side], column)
      end
    end
    inputs[slot] = tensors.construct(nil, tokens, "int64"):reshape { #pairs, width }
    inputs[slot .. "Length"] = tensors.construct(nil, lengths, "int64")
  end
  return inputs
end

---@param inputs opsh.Values in either layout
---@return opsh.Pair[]
function sequences.unpack(inputs)
  local pairs = {}
  for side, slot in ipairs(SLOTS) do
    local tokens, padded, start = inputs[slot]:reshape(-1):totable(), inputs[slot .. "Length"], 1
    for i, length in ipairs(padded and padded:reshape(-1):totable() or inputs[slot]:lengths()[1]) do
      pairs[i] = pairs[i] or {}
      pairs[i][side] = table.move(tokens, start, start + length - 1, 1, {})
      start = start + (padded and inputs[slot]:size(1) or length)
    end
  end
  return pairs
end

return sequences
