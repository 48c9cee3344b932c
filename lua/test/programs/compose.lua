-- Random programs over the inputs X and Y [m, n], V [1, n] and W [n, n]. A program runs as a reference, or as a sound
-- float32 kernel and its gradient.

local float32 = require "programs.float32"
local steps = require "programs.steps"

local programs = {}

local SOURCES = { "X", "Y", "V" }
local CONSTANTS = { 0.1, 0.5, 1e-5, 1, 1.702, 3, 0.044715, 127 }
local MOST_STEPS = 6

local function pick(random, list)
  return list[random:int(1, #list)]
end

---Each step takes the one before it, so that all of them count.
function programs.draw(random)
  local program = {}
  for i = 1, random:int(1, MOST_STEPS) do
    local known = #SOURCES + i - 1
    local line = { step = pick(random, steps), k = pick(random, CONSTANTS), axis = random:int(0, 1), operands = {} }
    for position = 1, line.step.arity do
      line.operands[position] = random:int(1, known)
    end
    line.operands[random:int(1, line.step.arity)] = i == 1 and 1 or known
    program[i] = line
  end
  return program
end

function programs.text(program)
  local lines = {}
  for i, line in ipairs(program) do
    local operands = table.concat(line.operands, ", ")
    lines[i] = ("%d: %s; of %s, k = %g, axis = %d"):format(#SOURCES + i, line.step.text, operands, line.k, line.axis)
  end
  return table.concat(lines, "\n")
end

local function state_of(line, known, t, random)
  local a, b, c = known[line.operands[1]], known[line.operands[2] or 0], known[line.operands[3] or 0]
  a = line.step.uses_matrix and a:broadcast_to(t.X:shape()) or a
  return { a = a, b = b, c = c, k = line.k, axis = line.axis, W = t.W, random = random }
end

---As a kernel if there is a `random` to pick its forms.
function programs.run(program, t, random)
  local known = { t.X, t.Y, t.V }
  for _, line in ipairs(program) do
    local form = random and pick(random, line.step.forms) or line.step.reference
    table.insert(known, form(state_of(line, known, t, random)))
  end
  return known[#known]:broadcast_to(t.X:shape()), known
end

local function accumulate(random, total, part, like)
  for axis = 0, 1 do
    part = like:size(axis) < part:size(axis) and float32.sum(random, part, axis) or part
  end
  return total and total + part or part
end

local function without_unused_nan(saved, g)
  return g:eq(0):any() and where(saved:isfinite(), saved, 0) or saved
end

function programs.gradients(program, t, known, random)
  local sums, of_matrix = { [#known] = accumulate(random, nil, t.dOut, known[#known]) }, nil
  for i = #program, 1, -1 do
    local line, state = program[i], state_of(program[i], known, t, random)
    state.y, state.g = known[#SOURCES + i], sums[#SOURCES + i]
    if not line.step.is_elementwise and state.g then
      state.a, state.y = without_unused_nan(state.a, state.g), without_unused_nan(state.y, state.g)
    end
    local parts = state.g and { pick(random, line.step.slopes)(state) } or {}
    for position, operand in ipairs(line.operands) do
      local part = parts[position]
      if part then
        -- A sound kernel does not let a branch that was not taken make NaN of its gradient.
        part = line.step.is_elementwise and where(state.g:eq(0) & part:isnan(), 0, part) or part
        sums[operand] = accumulate(random, sums[operand], part, known[operand])
      end
    end
    of_matrix = parts[4] and accumulate(random, of_matrix, parts[4], t.W) or of_matrix
  end
  local gradients = { dW = of_matrix or zeros(t.W:shape(), "float32") }
  for i, name in ipairs(SOURCES) do
    gradients["d" .. name] = sums[i] or zeros(t[name]:shape(), "float32")
  end
  return gradients
end

return programs
