local group = ...
local case = group("edit_distance", { goal = 7 })
local against_wfa2 = group("specialists: edit distance of similar pairs", { goal = 1.5 })

-- Tokens are drawn from 1 up and stay below the surrogates, so that each is also a character.
local SETUP = [[
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

def strings(tokens, bounds):
    text = "".join(map(chr, tokens.ravel().tolist()))
    return [text[begin:end] for begin, end in bounds]

def packed(tokens, offsets):
    return strings(tokens, zip(offsets[0], offsets[0][1:]))

def padded(tokens, lengths):
    return strings(tokens, ((i * tokens.shape[1], i * tokens.shape[1] + n) for i, n in enumerate(lengths)))

a, b = (padded(h, hl), padded(r, rl)) if "hl" in globals() else (packed(h, h_offsets), packed(r, r_offsets))
a0, b0, distance = a[0], b[0], Levenshtein.distance
]]

local WFA2_SETUP = [[
from specialists import *
alone, shared = (wfa2_distance(h, h_offsets[0], r, r_offsets[0], threads) for threads in (1, CORES))
]]

local function peers_for(pairs_count)
  if pairs_count == 1 then
    return { rapidfuzz = "distance(a0, b0)", ["rapidfuzz, hint"] = "distance(a0, b0, score_hint=1)" }
  end
  return {
    rapidfuzz = "cpdist(a, b, scorer=distance)",
    ["rapidfuzz, hint"] = "cpdist(a, b, scorer=distance, score_hint=1)",
    ["rapidfuzz, workers"] = "cpdist(a, b, scorer=distance, workers=-1)",
    ["rapidfuzz, workers, hint"] = "cpdist(a, b, scorer=distance, workers=-1, score_hint=1)",
  }
end

local function peers_with_wfa2(pairs_count)
  local peers = peers_for(pairs_count)
  peers.wfa2 = "alone()"
  if pairs_count > 1 then
    peers["wfa2, threads"] = "shared()"
  end
  return peers
end

-- A length is a number or a range.
local function random_sequence(length, vocabulary)
  local sequence = {}
  for i = 1, type(length) == "table" and math.random(length[1], length[2]) or length do
    sequence[i] = math.random(vocabulary)
  end
  return sequence
end

local function edited(sequence, percent, vocabulary, preface)
  local result = random_sequence(preface or 0, vocabulary)
  for _, token in ipairs(sequence) do
    local edit = math.random() * 100 < percent and ({ "insert", "delete", "substitute" })[math.random(3)]
    if edit == "insert" or edit == "substitute" then
      result[#result + 1] = math.random(vocabulary)
    end
    if not edit or edit == "insert" then
      result[#result + 1] = token
    end
  end
  return result
end

local function to_tensors(sequences, padded)
  local flat, lengths, width = {}, {}, 0
  for i, sequence in ipairs(sequences) do
    lengths[i], width = #sequence, math.max(width, #sequence)
  end
  for _, sequence in ipairs(sequences) do
    for i = 1, padded and width or #sequence do
      flat[#flat + 1] = sequence[i] or 0
    end
  end
  if padded then
    return tensor(flat, "int64"):reshape { #sequences, width }, tensor(lengths, "int64")
  end
  return tensor(flat, "int64"):reshape({ #flat, 1 }):with_lengths { lengths }
end

local function draw(count, length, vocabulary, options)
  math.randomseed(1)
  local hyps, refs, inputs = {}, {}, {}
  for i = 1, count do
    refs[i] = random_sequence(length, vocabulary)
    hyps[i] = options.edited and edited(refs[i], options.edited, vocabulary, options.preface)
      or random_sequence(options.against or length, vocabulary)
    for _ = 1, options.epilogue or 0 do
      table.insert(refs[i], math.random(vocabulary))
    end
  end
  inputs.h, inputs.hl = to_tensors(hyps, options.padded)
  inputs.r, inputs.rl = to_tensors(refs, options.padded)
  return inputs
end

local function length_text(length)
  return type(length) == "table" and table.concat(length, "-") or length
end

local function add(count, length, vocabulary, options)
  options = options or {}
  local name = ("%d of %s%s, vocabulary %d%s%s%s%s"):format(
    count,
    length_text(length),
    options.against and " and " .. length_text(options.against) or "",
    vocabulary,
    options.edited and (", %g%% edited"):format(options.edited) or "",
    options.preface and (" after %d more"):format(options.preface) or "",
    options.epilogue and (", less %d"):format(options.epilogue) or "",
    options.padded and ", padded" or ""
  )
  local function inputs()
    return draw(count, length, vocabulary, options)
  end
  case(name) {
    inputs = inputs,
    opsh = options.padded and "ops.edit_distance(h, r, hl, rl)" or "ops.edit_distance(h, r)",
    setup = SETUP,
    peers = peers_for(count),
    tolerance = 0,
    budget = options.budget,
  }
  -- WFA2 compares bytes.
  if options.edited and vocabulary < 256 then
    against_wfa2(name) {
      inputs = inputs,
      opsh = "ops.edit_distance(h, r)",
      setup = SETUP .. WFA2_SETUP,
      peers = peers_with_wfa2(count),
      tolerance = 0,
    }
  end
end

add(1, 7, 26, { budget = 0.3e-6 })
for _, length in ipairs { 30, 64, 100, 190, 250, 500, 1500, 10000, 60000 } do
  add(1, length, 26)
end
add(1, 40, 5000)
add(1, 3000, 50000)
add(1, 5000, 4)
add(1, 20000, 26, { against = 50 })
add(1, 20000, 26, { against = 3000 })
add(1, 200, 26, { edited = 5 })
add(1, 2000, 26, { edited = 3 })
add(1, 5000, 4, { edited = 15 })
add(1, 30000, 26, { edited = 2 })
add(1, 30000, 50000, { edited = 2 })
add(1, 100000, 26, { edited = 0 })
add(1, 100000, 4, { edited = 0.1 })
add(1, 100000, 26, { edited = 1 })
add(1, 8000, 26, { edited = 0.2, preface = 40 })
add(1, 60000, 26, { edited = 0.1, preface = 300 })
add(1, 20000, 26, { edited = 0.2, preface = 50, epilogue = 50 })
add(1, 20000, 2, { edited = 1 })

add(4, 10, 26)
add(32, { 5, 40 }, 5000, { padded = true })
add(50000, 5, 26)
add(10000, 20, 26)
add(10000, 20, 26, { padded = true })
add(10000, 20, 50000, { edited = 10 })
add(5000, { 1, 60 }, 1000)
add(3000, 64, 26)
add(2000, 100, 26)
add(2000, 100, 26, { edited = 2 })
add(1000, { 10, 300 }, 100, { padded = true })
add(1000, 300, 26, { against = 10 })
add(500, 300, 30000, { edited = 10 })
add(300, 300, 4)
add(200, { 1, 2000 }, 26)
add(100, 1000, 26)
add(100, 1000, 50000)
add(100, 1000, 26, { edited = 1 })
add(100, 1000, 4, { edited = 8 })
add(100, 1000, 26, { edited = 0.5, preface = 20 })
add(50, 6000, 26, { edited = 0.2, preface = 30 })
add(1000, 500, 26, { edited = 0 })
add(20, 10000, 26, { edited = 3 })
add(6, 5000, 26)
add(4, 3000, 26, { edited = 2 })
