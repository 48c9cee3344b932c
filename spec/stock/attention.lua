local HIDDEN, LOG_3 = -math.huge, math.log(3)

local function head(rows)
  return tensor { { rows } }
end

-- The first query weighs the two keys 1 : 3, and the second 1 : 9.
local Q, K, V = head { { 1 }, { 2 } }, head { { 0 }, { LOG_3 } }, head { { 0, 40 }, { 20, 0 } }

spec "attention"

forward "two queries" { inputs = { Q = Q, K = K, V = V }, expect = { Out = head { { 15, 10 }, { 18, 4 } } } }
forward "the usual scale" {
  inputs = { Q = head { { 1, 1, 0, 0 } }, K = head { { 0, 0, 0, 0 }, { LOG_3, LOG_3, 1, 1 } }, V = V },
  expect = { Out = head { { 15, 10 } } },
}
forward "a scale" {
  inputs = { Q = Q, K = K, V = V },
  attrs = { scale = -1 },
  expect = { Out = head { { 5, 30 }, { 2, 36 } } },
}
forward "causal, from the top left" {
  inputs = { Q = Q, K = head { { 0 }, { LOG_3 }, { 5 } }, V = head { { 0 }, { 20 }, { 1000 } } },
  attrs = { causal = true },
  expect = { Out = head { { 0 }, { 18 } } },
}
forward "a mask is added, and a wholly masked row gives 0" {
  inputs = { Q = Q, K = K, V = V, Mask = tensor { { HIDDEN, 0 }, { 2 * LOG_3, 0 } } },
  attrs = { causal = true },
  expect = { Out = head { { 0, 0 }, { 10, 20 } } },
}
forward "neighbouring heads share their keys" {
  inputs = { Q = ones { 1, 4, 1, 1 }, K = ones { 1, 2, 1, 1 }, V = tensor({ 5, 7 }):reshape { 1, 2, 1, 1 } },
  expect = { Out = tensor({ 5, 5, 7, 7 }):reshape { 1, 4, 1, 1 } },
}
forward "more scores than one run holds" {
  inputs = { Q = zeros { 1, 1, 1100, 1 }, K = zeros { 1, 1, 1100, 1 }, V = arange(1100):reshape { 1, 1, 1100, 1 } },
  attrs = { causal = true },
  expect = { Out = arange(1100):reshape { 1, 1, 1100, 1 } / 2 },
}
forward "no keys" {
  inputs = { Q = Q, K = zeros { 1, 1, 0, 1 }, V = zeros { 1, 1, 0, 2 } },
  expect = { Out = zeros { 1, 1, 2, 2 } },
}
infers "an unknown length" {
  shapes = { Q = { 2, 8, -1, 64 }, K = { 2, 2, -1, 64 }, V = { 2, 2, 9, 32 }, Mask = { 1, 9 } },
  expect = { Out = { 2, 8, -1, 32 } },
}
raises "heads that do not divide" {
  shapes = { Q = { 1, 3, 1, 1 }, K = { 1, 2, 1, 1 }, V = { 1, 2, 1, 1 } },
  message = "must be a multiple of those of K and V, got 3 and 2",
}
raises "fewer values than keys" { inputs = { Q = Q, K = K, V = head { { 1 } } }, message = "with S = 2" }
raises "a wide mask" { inputs = { Q = Q, K = K, V = V, Mask = zeros { 2, 3 } }, message = "Mask must broadcast" }
golden "random" {
  inputs = {
    Q = randn({ 1, 4, 3, 4 }, "float32"),
    K = randn({ 1, 2, 5, 4 }, "float32"),
    V = randn({ 1, 2, 5, 3 }, "float32"),
    Mask = randn({ 3, 5 }, "float32"),
  },
  attrs = { causal = true },
}

spec "attention_grad"

-- The weights are 1/4 and 3/4, so the scores' gradients are 3/16 of the gap between the values, of either sign.
forward "a masked row has none" {
  inputs = {
    Q = Q,
    K = K,
    V = head { { 0 }, { 16 } },
    Mask = tensor { { 0 }, { HIDDEN } },
    Out = head { { 12 }, { 0 } },
    dOut = head { { 1 }, { 1 } },
  },
  expect = { dQ = head { { 3 * LOG_3 }, { 0 } }, dK = head { { -3 }, { 3 } }, dV = head { { 0.25 }, { 0.75 } } },
}
