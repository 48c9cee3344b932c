-- The error bound of edit_distance, its sweep, and how its failures shrink.

local values = require "opsh.values"

---A distance is exact. A normalised one may be a quotient, or a product with a reciprocal.
---@param call opsh.Call
---@return table<string, opsh.Tolerance>
local function bound(call)
  return { Out = { rtol = call.attrs.normalized and 3 * values.DTYPES.float32.unit or 0 } }
end

---Padding that looks like tokens: it continues the other sequence, or comes from the vocabulary.
---@param g opsh.Draw
---@param vocabulary integer[]
---@return fun(other: integer[], column: integer): integer
local function misleading_filler(g, vocabulary)
  local kind = g.random:int(1, 4)
  return function(other, column)
    return kind == 1 and 0 or kind == 2 and other[column] or vocabulary[g.random:int(1, #vocabulary)]
  end
end

---@param g opsh.Draw
---@param lengths integer[][] of each pair
---@param variant integer chooses the vocabulary, the relation and `normalized`
---@param is_padded boolean
---@return opsh.Values, opsh.Attrs
local function draw_pairs(g, lengths, variant, is_padded)
  local sequences, pairs, has_empty_reference = require "opsh.ops.edit_distance.sequences", {}, false
  variant = variant + g.style - 1
  local vocabulary = sequences.VOCABULARIES[variant % #sequences.VOCABULARIES + 1](g.random)
  for i, pair in ipairs(lengths) do
    pairs[i] = sequences.pair(g.random, vocabulary, (variant + i - 1) % #sequences.RELATIONS + 1, pair)
    has_empty_reference = has_empty_reference or pair[2] == 0
  end
  local attrs = { normalized = variant % 5 < 2 and not has_empty_reference }
  if not is_padded then
    return sequences.packed(pairs), attrs
  end
  local inputs =
    sequences.padded(pairs, { g:choose { 0, 0, 1, 3 }, g:choose { 0, 0, 2, 5 } }, misleading_filler(g, vocabulary))
  if g:int(0, 3) == 0 then
    inputs.HypsLength, inputs.RefsLength =
      inputs.HypsLength:reshape { #pairs, 1 }, inputs.RefsLength:reshape { #pairs, 1 }
  end
  return inputs, attrs
end

---@param g opsh.Draw
---@param batch integer
---@param shortest integer
---@param longest integer
---@return integer[][]
local function random_lengths(g, batch, shortest, longest)
  local lengths = {}
  for i = 1, batch do
    lengths[i] = { g:int(0, longest), g:int(shortest, longest) }
  end
  return lengths
end

---@param add opsh.AddExample
local function examples(add)
  local edges, variant = require "opsh.search.edges", 0
  local function add_lengths(lengths, options)
    variant = variant + 1
    local own_variant = variant
    for _, is_padded in ipairs { true, false } do
      add(function(g)
        return draw_pairs(g, type(lengths) == "function" and lengths(g) or lengths, own_variant, is_padded)
      end, options)
    end
  end
  for i, n in ipairs(edges.SIZES) do
    local long = { size = n, is_long = n > 130 }
    if n <= 300 then
      add_lengths({ { n, n }, { n, n + 1 }, { n + 2, n }, { n, n // 2 + 1 }, { n // 2, n }, { n, n } }, long)
    elseif n <= 1030 then
      add_lengths({ { n, n }, { n, 70 }, { 70, n } }, long)
    end
    add_lengths({ { n, i % 7 + 1 }, { i % 5, math.max(n, 1) } }, long)
    add_lengths(function(g)
      return random_lengths(g, n, i % 2, n > 300 and 4 or 9)
    end, long)
  end
  -- No column at all on one side, or on both.
  for _, lengths in ipairs { { 0, 0 }, { 0, 1 }, { 1, 0 }, { 0, 70 }, { 70, 0 } } do
    add(function(g)
      local sequences = require "opsh.ops.edit_distance.sequences"
      local pair = sequences.pair(g.random, { 1, 2, 3 }, 1, lengths)
      return sequences.padded({ pair, pair }, { 0, 0 }, error), {}
    end, { style = 1 })
    add_lengths({ lengths, lengths }, { style = 1 })
  end
  for _ = 1, 21 do
    add_lengths({ { 0, 0 }, { 3, 0 }, { 0, 2 }, { 1, 1 }, { 2, 2 }, { 5, 4 } }, { size = 5, style = 1 })
    add_lengths(function(g)
      return random_lengths(g, 5, 1, 140)
    end, { size = 140, style = 1 })
  end
  add_lengths({ { 2051, 2060 }, { 2060, 300 }, { 300, 2060 } }, { size = 2060, is_long = true })
  add_lengths({ { 4100, 4103 } }, { size = 4103, is_long = true })
  for _, n in ipairs(edges.LONG) do
    add_lengths({ { n, 3 }, { 2, n } }, { size = n, is_long = true })
  end
end

---@param list any[]
---@param from integer
---@param to integer
---@return any[]
local function part(list, from, to)
  return table.move(list, from, to, 1, {})
end

---@param pairs opsh.Pair[]
---@return opsh.Pair[] with tokens numbered from 1 as they first appear
local function renumbered(pairs)
  local numbers, count, result = {}, 0, {}
  for i, pair in ipairs(pairs) do
    result[i] = { {}, {} }
    for side = 1, 2 do
      for position, token in ipairs(pair[side]) do
        count = count + (numbers[token] and 0 or 1)
        numbers[token] = numbers[token] or count
        result[i][side][position] = numbers[token]
      end
    end
  end
  return result
end

---@param pairs opsh.Pair[]
---@param try fun(pairs: opsh.Pair[]): boolean
---@return boolean
local function shorten(pairs, try)
  for i, pair in ipairs(pairs) do
    local cut = math.max(#pair[1], #pair[2])
    while cut > 1 or cut == 1 and #pair[1] + #pair[2] > 0 do
      cut = cut > 1 and cut // 2 or 0
      for _, cuts in ipairs(cut > 0 and { { cut, cut }, { cut, 0 }, { 0, cut } } or {}) do
        for _, skip in ipairs(cuts[1] <= #pair[1] and cuts[2] <= #pair[2] and { 0, 1 } or {}) do
          local changed = part(pairs, 1, #pairs)
          changed[i] = {}
          for side = 1, 2 do
            changed[i][side] = part(pair[side], 1 + skip * cuts[side], #pair[side] - (1 - skip) * cuts[side])
          end
          if try(changed) then
            return true
          end
        end
      end
    end
  end
  return false
end

---@param inputs opsh.Values
---@param try fun(inputs: opsh.Values): boolean
---@return boolean
local function shrink(inputs, try)
  local sequences = require "opsh.ops.edit_distance.sequences"
  local pairs = sequences.unpack(inputs)
  local function try_pairs(changed)
    if not inputs.HypsLength then
      return try(sequences.packed(changed))
    end
    -- A fault may need padding, and of a certain kind.
    return try(sequences.padded(changed, { 0, 0 }, function()
      return 0
    end)) or try(sequences.padded(changed, { 1, 1 }, function(other, column)
      return other[column] or 7
    end))
  end
  local half = #pairs // 2
  if half > 0 and (try_pairs(part(pairs, 1, half)) or try_pairs(part(pairs, half + 1, #pairs))) then
    return true
  elseif half > 1 and (try_pairs(part(pairs, 2, #pairs)) or try_pairs(part(pairs, 1, #pairs - 1))) then
    return true
  end
  return #pairs <= 4 and shorten(pairs, try_pairs) or try_pairs(renumbered(pairs))
end

---The padded layout, with few tokens so that many alignments tie.
---@param g opsh.Draw
---@return opsh.Values, opsh.Attrs
local function generate(g)
  local normalized, batch, inputs = g:attr("normalized", { false, true }), g:size { name = "Batch" }, {}
  for _, slot in ipairs { "Hyps", "Refs" } do
    local shortest = normalized and slot == "Refs" and 1 or 0
    local width = g:size { name = slot .. "Width", min = shortest }
    inputs[slot] = g:tensor({ batch, width }, { dtype = "int64", min = 0, max = 3 })
    inputs[slot .. "Length"] = g:tensor({ batch }, { dtype = "int64", min = shortest, max = width })
  end
  return inputs, { normalized = normalized }
end

---@type table<string, opsh.Rules>
return { edit_distance = { bound = bound, generate = generate, examples = examples, shrink = shrink } }
