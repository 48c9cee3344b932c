-- The steps of which random references are made. Each has the `reference` that a user would write, other `forms` in
-- which a kernel may compute it, and its `slopes` as a kernel takes them.
--
-- A step's functions are given `s`, which holds the operands a, b and c, a constant k, an axis, a square matrix W and
-- the `random` that picks orders. `slopes` also gets the result y and its gradient g.

local float32 = require "programs.float32"

local steps = {}

local LOG2_E, LN_2 = 1 / math.log(2), math.log(2)

local function compile(text)
  local source = "local f32, LOG2_E, LN_2 = ...; return function(s) "
    .. "local a, b, c, k, axis, W, y, g, r = s.a, s.b, s.c, s.k, s.axis, s.W, s.y, s.g, s.random; %s end"
  return assert(load(source:format(text:find "return" and text or "return " .. text), text))(float32, LOG2_E, LN_2)
end

local function step(arity, reference, forms, slopes)
  local compiled = { arity = arity, text = reference, reference = compile(reference), forms = {}, slopes = {} }
  for i, form in ipairs(forms) do
    compiled.forms[i] = compile(form == "same" and reference or form)
  end
  for i, form in ipairs(slopes) do
    compiled.slopes[i] = compile(form)
  end
  compiled.uses_matrix = reference:find "W" ~= nil
  compiled.is_elementwise = not (compiled.uses_matrix or reference:find "axis")
  table.insert(steps, compiled)
end

step(2, "a + b", { "same" }, { "g, g" })
step(2, "a - b", { "same" }, { "g, -g" })
step(2, "a * b", { "same" }, { "g * b, g * a" })
step(2, "a / b", { "same", "a * (1 / b)" }, { "g / b, -g * y / b", "g * (1 / b), -(g / b) * (a / b)" })
step(2, "a / (b:abs() + k)", { "same", "a * (1 / (b:abs() + k))" }, {
  "g / (b:abs() + k), -g * y / (b:abs() + k) * b:sign()",
})
step(3, "a + b + c", { "same", "a + (b + c)", "a + c + b" }, { "g, g, g" })
step(3, "a * b * c", { "same", "a * (b * c)", "a * c * b" }, { "g * b * c, g * (a * c), g * a * b" })
step(3, "a * b + c", { "same", "f32.fma(a, b, c)" }, { "g * b, g * a, g" })
step(1, "a * k", { "same" }, { "g * k" })
step(1, "a / k", { "same", "a * (1 / k)" }, { "g / k", "g * (1 / k)" })
step(1, "a + k", { "same" }, { "g" })
step(1, "k - a", { "same" }, { "-g" })
step(1, "a * a", { "same" }, { "2 * a * g", "g * a + g * a" })
step(1, "a ^ 3", { "same", "a * a * a" }, { "3 * a * a * g" })
step(1, "(a:abs() + k) ^ 0.75", { "same", "((a:abs() + k):log() * 0.75):exp()" }, {
  "g * 0.75 * (y / (a:abs() + k)) * a:sign()",
})

step(1, "a:exp()", { "same", "2 ^ (a * LOG2_E)" }, { "g * y" })
step(1, "a:expm1()", { "same" }, { "g * a:exp()", "g * (y + 1)" })
step(1, "a:log()", { "same", "a:log() * LOG2_E * LN_2" }, { "g / a" })
step(1, "(a:abs() + k):log()", { "same" }, { "g / (a:abs() + k) * a:sign()" })
step(1, "a:abs():log1p()", { "same" }, { "g / (1 + a:abs()) * a:sign()" })
step(1, "a:abs():sqrt()", { "same" }, { "g / (2 * y) * a:sign()" })
step(1, "1 / (a * a + k):sqrt()", { "same", "(a * a + k) ^ -0.5" }, { "-g * a * y * y * y" })
step(1, "a:tanh()", { "same", "1 - 2 / ((2 * a):exp() + 1)" }, { "g * (1 - y * y)", "g * (1 - y) * (1 + y)" })
step(1, "a:erf()", { "same" }, { "g * (2 / math.sqrt(math.pi)) * (-a * a):exp()" })
step(1, "a:sin()", { "same" }, { "g * a:cos()" })
step(1, "a:cos()", { "same" }, { "-g * a:sin()" })
step(1, "1 / (1 + (-a):exp())", { "same", "0.5 + 0.5 * (0.5 * a):tanh()" }, { "g * y * (1 - y)", "g * (y - y * y)" })
step(1, "a / (1 + (-a):exp())", { "same", "a * (1 / (1 + (-a):exp()))" }, {
  "local p = 1 / (1 + (-a):exp()); return g * p * (1 + a * (1 - p))",
  "local p = 1 / (1 + (-a):exp()); return g * (p + y * (1 - p))",
})

step(1, "a:abs()", { "same" }, { "g * a:sign()" })
step(1, "a:maximum(0)", { "same" }, { "where(a:gt(0), g, 0)", "where(a:ge(0), g, 0)" })
step(2, "a:minimum(b)", { "same" }, { "where(a:lt(b), g, 0), where(a:lt(b), 0, g)" })
step(1, "a:clamp(-k, k)", { "same" }, { "where(a:abs():le(k), g, 0)" })
step(3, "where(a:gt(k), b, c)", { "same" }, { "nil, where(a:gt(k), g, 0), where(a:gt(k), 0, g)" })
step(1, "(a * k):round()", { "same" }, { "nil" })
step(1, "a:floor()", { "same" }, { "nil" })

step(1, "a:sum(axis, true)", { "f32.sum(r, a, axis)" }, { "g:broadcast_to(a:shape())" })
step(1, "a:sum(axis, true) * k", { "f32.sum(r, a, axis) * k", "f32.sum(r, a * k, axis)" }, {
  "(g * k):broadcast_to(a:shape())",
})
step(1, "a:mean(axis, true)", { "f32.mean(r, a, axis)" }, { "(g / a:size(axis)):broadcast_to(a:shape())" })
step(1, "a - a:mean(axis, true)", { "a - f32.mean(r, a, axis)" }, { "g - f32.mean(r, g, axis)" })
step(1, "a:cumsum(axis)", { "f32.cumsum(a, axis)" }, { "f32.cumsum(g:flip(axis), axis):flip(axis)" })
step(1, "a:max(axis, true)", { "same" }, {
  "local top = a:eq(y):to 'float32'; return g * top / top:sum(axis, true)",
})
step(1, "a:flip(axis)", { "same" }, { "g:flip(axis)" })
step(1, "a:matmul(W)", { "f32.matmul(r, a, W)" }, {
  "f32.matmul(r, g, W:transpose()), nil, nil, f32.matmul(r, a:transpose(), g)",
})
step(2, "a:matmul(W) + b", { "f32.matmul(r, a, W) + b", "f32.matmul(r, a, W, b)" }, {
  "f32.matmul(r, g, W:transpose()), g, nil, f32.matmul(r, a:transpose(), g)",
})
step(1, "local e = (a - a:max(axis, true)):exp(); return e / e:sum(axis, true)", {
  "local e = (a - a:max(axis, true)):exp(); return e / f32.sum(r, e, axis)",
  "local e = (a - a:max(axis, true)):exp(); return e * (1 / f32.sum(r, e, axis))",
}, { "y * (g - f32.sum(r, g * y, axis))", "g * y - y * f32.sum(r, g * y, axis)" })
step(1, "a / ((a * a):mean(axis, true) + k):sqrt()", {
  "a / (f32.mean(r, a * a, axis) + k):sqrt()",
  "a * (1 / (f32.mean(r, a * a, axis) + k):sqrt())",
}, { "(g - y * f32.mean(r, g * y, axis)) / (f32.mean(r, a * a, axis) + k):sqrt()" })

return steps
