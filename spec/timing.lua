-- The speed of every operator: against this machine's baseline, and against its reference on any machine.

local function timed(name, inputs, attrs)
  timing(name) { inputs = inputs, attrs = attrs, kernel = "tuned" }
  timing(name .. " beats the reference") {
    inputs = inputs,
    attrs = attrs,
    kernel = "tuned",
    against = "reference",
    limit = 1,
  }
end

local function floats(...)
  return randn({ ... }, "float32")
end

for _, shape in ipairs { { 2000, 4, 4 }, { 64, 64 } } do
  local name, size = table.concat(shape, "x"), shape[#shape]
  spec "inverse"
  timed(name, function()
    return { Input = randn(shape, "float32") + eye(size, "float32") * (size + 4) }
  end)
  spec "inverse_grad"
  timed(name, function()
    return { Output = randn(shape, "float32"), dOutput = randn(shape, "float32") }
  end)
end

spec "squared_l2_distance"
timed("128 rows of 200", function()
  return { X = floats(128, 200), Y = floats(128, 200) }
end)

spec "squared_l2_distance_grad"
timed("128 rows of 200, one row of Y", function()
  return { X = floats(128, 200), Y = floats(1, 200), sub_result = floats(128, 200), dOut = floats(128, 1) }
end)

for _, op in ipairs { "reverse", "reverse_grad" } do
  spec(op)
  timed("the last axis of 128x200", function()
    return { [ops[op].inputs[1].name] = floats(128, 200) }
  end, { axis = -1 })
end

spec "edit_distance"
for _, shape in ipairs { { 200, 30 }, { 1, 1000 } } do
  timed(("%d pairs of %d tokens"):format(shape[1], shape[2]), function()
    local lengths = full({ shape[1] }, shape[2], "int64")
    return { Hyps = randint(0, 26, shape), Refs = randint(0, 26, shape), HypsLength = lengths, RefsLength = lengths }
  end)
end

for _, op in ipairs { "less_than", "less_equal", "equal", "not_equal", "greater_than", "greater_equal" } do
  spec(op)
  timed("128x200 with a row", function()
    return { X = randint(0, 4, { 128, 200 }):to "float32", Y = randint(0, 4, { 200 }):to "float32" }
  end)
end
