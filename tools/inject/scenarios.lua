-- The commands that faults are injected into.

---@class inject.Scenario
---@field name string
---@field files table<string, string>
---@field prepare? string[] commands that run first, without a fault
---@field command string
---@field status? integer without a fault; 0 by default
---@field faults string[]

local SOUND = [[
spec "inverse"
forward "by hand" { inputs = { Input = eye(2) * 2 }, expect = { Output = eye(2) / 2 } }
gradient "a batch" { inputs = { Input = randn { 2, 2, 2 } + eye(2) * 4 }, kernel = "tuned" }
raises "singular" { inputs = { Input = zeros { 2, 2 } }, kind = "InvalidArgument", kernel = "tuned" }
infers "a batch" { shapes = { Input = { -1, 4, 4 } }, expect = { Output = { -1, 4, 4 } } }
test "threads" (function() assert(ones({ 1 << 18 }):exp():sum() > 0) end)
]]

-- No fault may let any of these pass.
local WRONG = [[
operator "square" {
  inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, grad = { needs = { "X" } },
  infer = function(shapes) return shapes.X end,
  reference = function(t) return t.X * t.X end,
}
kernel "square" { name = "off", run = function(t) return t.X * t.X + 1e-3 end }
kernel "square" { name = "steep", run = function(t) return t.X * t.X end }
kernel "square_grad" { name = "steep", run = function(t) return t.dOut * t.X * 2.01 end }
kernel "inverse" { name = "refuses", run = function() fail("ResourceExhausted", "no workspace") end }
spec "square"
forward "values" { inputs = { X = randn({ 3 }, "float32") }, kernel = "off" }
gradient "slopes" { inputs = { X = randn({ 1 }, "float32") }, kernel = "steep" }
spec "inverse"
forward "refusal" { inputs = { Input = eye(9) }, kernel = "refuses" }
raises "regular" { inputs = { Input = eye(9) }, kind = "ResourceExhausted", kernel = "reference" }
]]

---@param ... string statements `NAME = VALUE`, one for each golden
---@return string
local function goldens(...)
  local case = 'golden "%1" { inputs = { X = arange(700) + %2 }, attrs = { axis = 0 }, kernel = "tuned" }'
  return 'spec "reverse"\n' .. table.concat({ ... }, "\n"):gsub("(%a+) = (%d+)", case)
end

local GOLDENS = {
  ["old.lua"] = goldens("kept = 1", "changed = 2", "dropped = 3"),
  ["new.lua"] = goldens("kept = 1", "changed = 4", "added = 5"),
  ["ours.lua"] = goldens "ours = 6",
}
local ACCEPT_OLD = "old.lua --update --db golden.db"

local MEMORY = { "memory", "no-memory" }
local ALL = { "memory", "no-memory", "system", "read", "write", "full-disk", "kill" }
local STORAGE = { "memory", "no-memory", "read", "write", "full-disk", "kill" }

---@type inject.Scenario[]
return {
  { name = "start", files = {}, command = "-e 'print(eye(2))'", faults = MEMORY },
  {
    name = "sound",
    files = { ["a.lua"] = SOUND },
    command = "a.lua --threads 3",
    faults = { "memory", "no-memory", "system" },
  },
  { name = "wrong", files = { ["a.lua"] = WRONG }, command = "a.lua", status = 1, faults = { "memory", "system" } },
  {
    name = "create",
    files = GOLDENS,
    command = ACCEPT_OLD,
    faults = { "write", "full-disk", "kill" },
  },
  {
    name = "update",
    files = GOLDENS,
    prepare = { ACCEPT_OLD },
    command = "new.lua --update --db golden.db",
    faults = ALL,
  },
  {
    name = "merge",
    files = GOLDENS,
    prepare = {
      ACCEPT_OLD,
      "ours.lua --update --db golden.db",
      "old.lua --update --db base.db",
      "new.lua --update --db theirs.db",
    },
    command = "golden merge base.db golden.db theirs.db",
    faults = STORAGE,
  },
  {
    name = "prune",
    files = GOLDENS,
    prepare = { ACCEPT_OLD, [[-e 'os.rename("new.lua", "old.lua")']] },
    command = "golden prune old.lua --db golden.db",
    faults = STORAGE,
  },
  {
    name = "reports",
    files = GOLDENS,
    prepare = { ACCEPT_OLD },
    command = "old.lua --db golden.db --record --junit a.xml --json a.json --html a.html",
    faults = { "memory", "read", "write", "full-disk", "kill" },
  },
}
