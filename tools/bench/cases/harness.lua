local group = ...
local case = group("harness", { goal = 2 })

for _, shape in ipairs { { 2, 5 }, { 70, 101 }, { 2000, 2000 } } do
  case("allclose " .. table.concat(shape, "x")) {
    inputs = function()
      local x = randn(shape)
      return { x = x, y = x * (1 + 1e-12) }
    end,
    opsh = "allclose(x, y, { rtol = 1e-9 })",
    peers = { numpy = "np.allclose(x, y, 1e-9, 0)", torch = "torch.allclose(x, y, 1e-9, 0)" },
  }
end

local SPEC = [[
spec "inverse"
for i = 1, 10000 do
  %s(tostring(i)) { kernel = "tuned", inputs = { Input = eye(4) * i }, %s }
end]]

local PYTEST = [[
import pathlib, subprocess, sys
pathlib.Path(folder, 'test_many.py').write_text('''
import numpy as np, pytest
@pytest.mark.parametrize('i', range(1, 10001))
def test_inverse(i):
    np.testing.assert_allclose(np.linalg.inv(np.eye(4) * i), np.eye(4) / i)
''')]]

local function inputs_with(spec)
  return function()
    return {
      run = function(folder, options)
        assert(require("opsh.file").write(folder .. "/many.lua", spec))
        local command = 'cd %s && "$OPSH" many.lua %s >/dev/null'
        assert(os.execute(command:format(require("opsh.shell").quote(folder), options or "")))
      end,
    }
  end
end

case "a spec of 10,000 cases" {
  inputs = inputs_with(SPEC:format("forward", "expect = { Output = eye(4) / i }")),
  opsh = "run(folder)",
  setup = PYTEST,
  peers = {
    pytest = "subprocess.run([sys.executable, '-m', 'pytest', '-q'], cwd=folder, check=True, capture_output=True)",
  },
  tolerance = false,
}

case "a spec of 10,000 goldens" {
  inputs = inputs_with(SPEC:format("golden", "")),
  prepare = 'run(folder, "--update")',
  opsh = "run(folder)",
}
