-- What the tests of the tensor library share.
local assert = require "luassert"
local system = require "opsh.core.system"

local checks = {}

---Asserts that the call raises a string that holds `text`.
function checks.refuses(text, action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok, text)
  assert.matches(text, message, 1, true)
end

function checks.holds(dtype, values, actual)
  assert.same({ dtype, values }, { actual:dtype(), actual:totable() })
end

---Runs the action at each instruction set and on several numbers of threads.
function checks.everywhere(action)
  local isa, threads = system.isa(), system.threads()
  local _ <close> = setmetatable({}, {
    __close = function()
      system.isa(isa)
      system.threads(threads)
    end,
  })
  for count, level in ipairs { "baseline", "avx2", "avx512" } do
    system.isa(level)
    system.threads(count)
    action()
  end
end

---Calls `visit(indices)` for the first, the last and some random elements of a shape.
function checks.sample(generator, shape, visit)
  for sample = 1, 25 do
    local indices = {}
    for axis, size in ipairs(shape) do
      indices[axis] = sample == 1 and 0 or sample == 2 and size - 1 or generator:int(0, size - 1)
    end
    visit(indices)
  end
end

return checks
