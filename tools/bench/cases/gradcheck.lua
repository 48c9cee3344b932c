local group = ...

local case = group("gradcheck, whole Jacobian", { goal = 40 })

local function check_case(name, inputs, call, torch_function, torch_arguments)
  case(name) {
    inputs = inputs,
    opsh = ("assert(%s)"):format(call),
    torch_setup = "arguments = tuple(t.clone().requires_grad_() for t in (" .. torch_arguments .. ",))",
    peers = { torch = ("torch.autograd.gradcheck(%s, arguments)"):format(torch_function) },
    tolerance = false,
  }
end

for _, shape in ipairs { { 3, 3 }, { 8, 8 }, { 16, 16 }, { 5, 7, 7 }, { 25, 25 } } do
  check_case("inverse " .. table.concat(shape, "x"), function()
    return { a = randn(shape) + eye(shape[#shape]) * 2 }
  end, 'gradcheck("inverse", { Input = a })', "torch.linalg.inv", "a")
end

for _, shape in ipairs { { 4, 5 }, { 16, 30 } } do
  check_case("squared_l2_distance " .. table.concat(shape, "x"), function()
    return { x = randn(shape), y = randn(shape) }
  end, 'gradcheck("squared_l2_distance", { X = x, Y = y })', "lambda x, y: (x - y).square().sum(1)", "x, y")
end

check_case("reverse 12x20", function()
  return { x = randn { 12, 20 } }
end, 'gradcheck("reverse", { X = x }, { axis = 1 })', "lambda x: torch.flip(x, (1,))", "x")
