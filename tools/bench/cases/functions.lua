-- The functions that references spend their time in, against MKL's vector functions, which PyTorch calls.
local group = ...
local case = group("specialists: float64 exp, log, tanh, erf", { goal = 1.5 })

for name in ("exp log tanh erf"):gmatch "%S+" do
  for _, count in ipairs { 2000, 7070, 67600, 3001500 } do
    case(("%s of %d"):format(name, count)) {
      inputs = function()
        local x = 2 * randn { count }
        return { x = name == "log" and x:exp() or x }
      end,
      opsh = ("x:%s()"):format(name),
      setup = "from numpy import exp, log, tanh; from scipy.special import erf",
      torch_setup = "out = torch.empty_like(x)",
      peers = { numpy = name .. "(x)", torch = ("torch.%s(x, out=out)"):format(name) },
      tolerance = 1e-15,
      bytes = 8 * count,
    }
  end
end
