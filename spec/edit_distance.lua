spec "edit_distance"

local function range(first, count)
  local list = {}
  for i = 1, count do
    list[i] = first + i - 1
  end
  return list
end

local function repeated(pattern, times)
  local list = {}
  for i = 0, #pattern * times - 1 do
    list[i + 1] = pattern[i % #pattern + 1]
  end
  return list
end

local function packed(sequences)
  local flat, lengths = {}, {}
  for i, sequence in ipairs(sequences) do
    lengths[i] = #sequence
    table.move(sequence, 1, #sequence, #flat + 1, flat)
  end
  return tensor(flat, "int64"):reshape({ #flat, 1 }):with_lengths { lengths }
end

-- A case from rows of { hypothesis, reference, distance }.
local function known(rows, attrs)
  local hyps, refs, out = {}, {}, {}
  for i, row in ipairs(rows) do
    hyps[i], refs[i], out[i] = row[1], row[2], { row[3] }
  end
  local to_tensor = type(hyps[1]) == "string" and tokens or packed
  return {
    inputs = { Hyps = to_tensor(hyps), Refs = to_tensor(refs) },
    attrs = attrs,
    expect = { Out = out, SequenceNum = { #rows } },
  }
end

local function int64(values)
  return tensor(values, "int64")
end

-- Two pairs in rows of different widths, at distances 1 and 2. Reading the padding would change both.
local function padded(changes)
  local inputs = {
    Hyps = int64 { { 1, 2, 3 }, { 4, 5, 6 } },
    Refs = int64 { { 1, 3, 9, 9 }, { 4, 5, 6, 7 } },
    HypsLength = int64 { 3, 1 },
    RefsLength = int64 { 2, 3 },
  }
  for slot, value in pairs(changes or {}) do
    inputs[slot] = value or nil
  end
  return inputs
end

-- Distances

forward "kitten to sitting" {
  inputs = { Hyps = tokens { "kitten" }, Refs = tokens { "sitting" } },
  expect = { Out = tensor({ { 3 } }, "float32"), SequenceNum = int64 { 1 } },
}

forward "each kind of edit costs 1"(known {
  { "abc", "abc", 0 },
  { "ac", "abc", 1 },
  { "abc", "ac", 1 },
  { "abc", "axc", 1 },
  { "ab", "ba", 2 },
  { "flaw", "lawn", 2 },
  { "intention", "execution", 5 },
  { "aaaa", "aa", 2 },
  { "naïve", "naive", 1 },
})

forward "empty sequences"(known { { { 5, 6, 7 }, {}, 3 }, { {}, {}, 0 }, { {}, { 5, 6 }, 2 } })
forward "no tokens at all"(known { { {}, {}, 0 }, { {}, {}, 0 } })

forward "normalized divides by the reference's length"(known({
  { "kitten", "sitting", 3 / 7 },
  { "sitting", "kitten", 3 / 6 },
  { "", "ab", 1 },
  { "abcde", "x", 5 },
}, { normalized = true }))

forward "normalized set to false"(known({ { "kitten", "sitting", 3 }, { "ab", "", 2 } }, { normalized = false }))

do
  local rows = {}
  for bit = 0, 63 do
    rows[bit + 1] = { { 0, 1 << bit, -1 }, { 0, 0, ~(1 << bit) }, 2 }
  end
  forward "tokens that differ in any one of 64 bits"(known(rows))
end

forward "extreme tokens"(known {
  { { math.mininteger, math.maxinteger, -1, 0 }, { math.mininteger, math.maxinteger, -1, 0 }, 0 },
  { { math.maxinteger, 1 << 53 }, { math.maxinteger - 1, (1 << 53) + 1 }, 2 },
})

-- One deletion, one substitution and one insertion, the last two by tokens that occur nowhere else.
for _, n in ipairs { 15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 129, 256, 257, 513, 1025 } do
  local edited = range(1001, n)
  edited[n], edited[n // 2 + 1] = 7, 8
  forward(("three edits in %d tokens"):format(n))(known { { range(1000, n), edited, 3 } })
  forward(("three edits in each of many pairs of %d tokens"):format(n))(
    known(repeated({ { range(1000, n), edited, 3 } }, n < 100 and 35 or n < 300 and 9 or 2))
  )
end

forward "long pairs of known structure"(known {
  { range(0, 1100), range(5000, 700), 1100 }, -- nothing in common
  { range(0, 1100), range(200, 1100), 400 }, -- shifted by 200
  { range(0, 1100), range(500, 30), 1070 }, -- one inside the other
  { repeated({ 1, 2 }, 300), repeated({ 2, 1 }, 300), 2 },
  { repeated({ 1 }, 600), repeated({ 2, 1, 1 }, 200), 200 },
})

-- The two ways to give sequences

forward "padded rows of different widths" {
  inputs = padded(),
  expect = { Out = { { 1 }, { 2 } }, SequenceNum = { 2 } },
}

forward "lengths as columns" {
  inputs = padded { HypsLength = int64 { { 3 }, { 1 } }, RefsLength = int64 { { 2 }, { 3 } } },
  expect = { Out = { { 1 }, { 2 } } },
}

forward "lengths of 0 and of the width" {
  inputs = padded { HypsLength = int64 { 0, 3 }, RefsLength = int64 { 4, 0 } },
  expect = { Out = { { 4 }, { 3 } } },
}

forward "normalized divides by the length, not the width" {
  inputs = padded(),
  attrs = { normalized = true },
  expect = { Out = { { 1 / 2 }, { 2 / 3 } } },
}

forward "rows of width 0" {
  inputs = padded { Hyps = zeros({ 2, 0 }, "int64"), HypsLength = int64 { 0, 0 } },
  expect = { Out = { { 2 }, { 3 } } },
}

local no_pairs = { Out = zeros({ 0, 1 }, "float32"), SequenceNum = { 0 } }
local no_rows, no_lengths = zeros({ 0, 3 }, "int64"), zeros({ 0 }, "int64")

forward "no pairs" { inputs = { Hyps = packed {}, Refs = packed {} }, expect = no_pairs }
forward "no padded pairs" {
  inputs = { Hyps = no_rows, Refs = no_rows, HypsLength = no_lengths, RefsLength = no_lengths },
  attrs = { normalized = true },
  expect = no_pairs,
}

-- Errors

local function refuses(name, inputs, message, kind)
  raises(name) { inputs = inputs, kind = kind or "InvalidArgument", message = message }
end

local word = tokens { "abc" }
local column = zeros({ 3, 1 }, "int64")

refuses("no Hyps", { Refs = word }, "Hyps is missing", "NotFound")
refuses("no Refs", { Hyps = word }, "Refs is missing", "NotFound")
refuses("float tokens", { Hyps = word:to "float32", Refs = word:to "float32" }, "float32", "Unimplemented")
refuses("int32 tokens", { Hyps = word:to "int32", Refs = word:to "int32" }, "int32", "Unimplemented")
refuses("mixed tokens", { Hyps = word, Refs = word:to "int32" }, "got int64 and int32")
refuses("int32 lengths", padded { RefsLength = tensor({ 2, 3 }, "int32") }, "RefsLength must have the same dtype")

refuses("Hyps of rank 1", { Hyps = int64({ 1, 2 }):with_lengths { { 2 } }, Refs = word }, "[total, 1], got shape [2]")
refuses(
  "wide Refs without lengths",
  { Hyps = word, Refs = zeros({ 3, 2 }, "int64"):with_lengths { { 3 } } },
  "Refs must have shape [total, 1], got shape [3, 2]"
)
refuses("no LoD", { Hyps = column, Refs = word }, "Hyps must have one level of LoD, got 0")
refuses(
  "two levels of LoD",
  { Hyps = word, Refs = column:with_lengths { { 2 }, { 1, 2 } } },
  "Refs must have one level of LoD, got 2"
)
refuses("unequal numbers of sequences", { Hyps = word, Refs = tokens { "a", "bc" } }, "many sequences, got 1 and 2")

refuses("HypsLength alone", padded { RefsLength = false }, "got only HypsLength")
refuses("RefsLength alone", padded { HypsLength = false }, "got only RefsLength")
refuses("padded Refs of rank 3", padded { Refs = zeros({ 2, 4, 1 }, "int64") }, "[batch, width], got shape [2, 4, 1]")
refuses("lengths as a row", padded { HypsLength = int64 { { 3, 1 } } }, "[batch] or [batch, 1], got shape [1, 2]")
refuses("a length of rank 0", padded { RefsLength = zeros({}, "int64") }, "[batch] or [batch, 1], got shape []")
refuses("unequal batches", padded { Refs = zeros({ 3, 4 }, "int64") }, "batch size, got shapes [2, 3] and [3, 4]")
refuses("too few lengths", padded { RefsLength = int64 { 2 } }, "Hyps and RefsLength must have the same batch size")
refuses(
  "a length above the width",
  padded { HypsLength = int64 { 3, 4 } },
  "HypsLength must lie in [0, 3], the width of Hyps, got 4 for pair 1"
)
refuses(
  "a negative length",
  padded { RefsLength = int64 { -1, 3 } },
  "RefsLength must lie in [0, 4], the width of Refs, got -1 for pair 0"
)
refuses("a length that would fit in its low bits", padded { HypsLength = int64 { 1 << 32, 1 } }, "got 4294967296")

for name, inputs in pairs {
  ["an empty reference"] = { Hyps = tokens { "a", "b", "" }, Refs = tokens { "a", "", "" } },
  ["a reference of length 0"] = padded { RefsLength = int64 { 2, 0 } },
} do
  raises("normalized with " .. name) {
    inputs = inputs,
    attrs = { normalized = true },
    kind = "InvalidArgument",
    message = "empty reference in pair 1",
  }
end

test "a mistyped or unknown attribute is refused"(function()
  for _, attrs in ipairs { { normalized = 1 }, { normalised = true } } do
    local ok, problem = pcall(ops.edit_distance, word, word, attrs)
    assert(not ok and problem.kind == "InvalidArgument" and problem.message:find(next(attrs), 1, true))
  end
end)

-- Shape inference

infers "a LoD is not known without data" {
  shapes = { Hyps = { 12, 1 }, Refs = { -1, -1 } },
  expect = { Out = { -1, 1 }, SequenceNum = { 1 } },
}

infers "padded" {
  shapes = { Hyps = { 4, 7 }, Refs = { 4, 9 }, HypsLength = { 4 }, RefsLength = { 4, 1 } },
  expect = { Out = { 4, 1 }, SequenceNum = { 1 } },
}

infers "only a length knows the batch" {
  shapes = { Hyps = { -1, 7 }, Refs = { -1, -1 }, HypsLength = { -1, -1 }, RefsLength = { 4 } },
  expect = { Out = { 4, 1 } },
}

infers "unknown batch" {
  shapes = { Hyps = { -1, 7 }, Refs = { -1, 9 }, HypsLength = { -1 }, RefsLength = { -1 } },
  attrs = { normalized = true },
  expect = { Out = { -1, 1 } },
}

raises "known batches differ beside an unknown one" {
  shapes = { Hyps = { -1, 7 }, Refs = { 4, 9 }, HypsLength = { -1 }, RefsLength = { 5 } },
  kind = "InvalidArgument",
  message = "Refs and RefsLength must have the same batch size, got shapes [4, 9] and [5]",
}

raises "wide Hyps without lengths, in inference" {
  shapes = { Hyps = { -1, 2 }, Refs = { -1, 1 } },
  kind = "InvalidArgument",
  message = "got shape [-1, 2]",
}

-- Random inputs

local function random_rows(batch, width, vocabulary)
  return {
    Hyps = randint(0, vocabulary, { batch, width }),
    Refs = randint(0, vocabulary, { batch, width + 3 }),
    HypsLength = randint(0, width + 1, { batch }),
    RefsLength = randint(1, width + 4, { batch }),
  }
end

golden "short pairs" { inputs = random_rows(40, 30, 5) }
golden "long pairs, normalized" { inputs = random_rows(10, 400, 300), attrs = { normalized = true } }
forward "enough pairs for several threads" { inputs = random_rows(700, 40, 3) }

test "swapping the sides keeps each distance"(function()
  local t = random_rows(50, 300, 4)
  local swapped = ops.edit_distance(t.Refs, t.Hyps, t.RefsLength, t.HypsLength)
  assert(allclose(ops.edit_distance(t), swapped, { rtol = 0, atol = 0 }))
end)

spec "edit_distance"
sweep "generated cases" {}

for _, shape in ipairs { { 32, 30 }, { 1, 300 } } do
  local name = ("%d by %d tokens"):format(shape[1], shape[2])
  local function inputs()
    local lengths = full({ shape[1] }, shape[2], "int64")
    return { Hyps = randint(0, 26, shape), Refs = randint(0, 26, shape), HypsLength = lengths, RefsLength = lengths }
  end
  timing(name) { inputs = inputs, kernel = "tuned" }
  timing(name .. " beats the reference") { inputs = inputs, kernel = "tuned", against = "reference", limit = 1 }
end
