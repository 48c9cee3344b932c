local cos, sin = math.cos, math.sin

local function head(rows)
  return tensor { { rows } }
end

-- With 4 elements, the second pair turns 100 times more slowly.
local X = head { { 1, 2, 3, 4 }, { 1, 0, 0, 2 } }

spec "rope"

forward "halves" {
  inputs = { X = X },
  expect = { Out = head { { 1, 2, 3, 4 }, { cos(1), -2 * sin(0.01), sin(1), 2 * cos(0.01) } } },
}
forward "interleaved" {
  inputs = { X = X },
  attrs = { interleaved = true },
  expect = { Out = head { { 1, 2, 3, 4 }, { cos(1), sin(1), -2 * sin(0.01), 2 * cos(0.01) } } },
}
forward "an offset and a base" {
  inputs = { X = head { { 1, 1, 0, 0 } } },
  attrs = { offset = 3000, base = 1000000 },
  expect = { Out = head { { cos(3000), cos(3), sin(3000), sin(3) } } },
}
infers "an unknown length" { shapes = { X = { 1, 8, -1, 64 } }, expect = { Out = { 1, 8, -1, 64 } } }
raises "an odd size" { shapes = { X = { 1, 1, 1, 3 } }, message = "D must be a multiple of 2" }
raises "a base of 0" { inputs = { X = X }, attrs = { base = 0 }, message = "base must be positive" }
golden "random" {
  inputs = { X = randn({ 1, 2, 3, 8 }, "float32") },
  attrs = { offset = 5 },
}

spec "rope_grad"

forward "turns back" {
  inputs = { X = head { { 0, 0 } }, Out = head { { 0, 0 } }, dOut = head { { 1, 0 } } },
  attrs = { offset = 2 },
  expect = { dX = head { { cos(2), -sin(2) } } },
}
