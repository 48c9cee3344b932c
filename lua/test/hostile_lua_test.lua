-- Lua that makes no native call cannot crash the process. The fuzzer of the API looks for more cases like these.
local shell = require "shell"
local expect = require("specs").expect

local PRELUDE = [[
  local guard, process = require "opsh.core.guard", require "opsh.core.process"
  local timed = require "opsh.core.timing"

  -- Calls `work` once for each of its first allocations, at which `strike` then runs as a finalizer.
  local function at_each_allocation(prepare, work, strike)
    for moment = 1, 8 do
      local subject, fuse, trap = prepare(), moment, {}
      function trap.__gc()
        fuse = fuse - 1
        if fuse > 0 then setmetatable({}, trap) elseif fuse == 0 then pcall(strike, subject) end
      end
      collectgarbage("incremental", 1, 1000, 40)
      collectgarbage()
      setmetatable({}, trap)
      pcall(work, subject)
      fuse = 0
      collectgarbage "generational"
    end
  end

  -- Lets what `make` returns die, and brings it back.
  local function resurrect(make)
    local revived
    setmetatable({ make() }, { __gc = function(holder) revived = holder[1] end })
    for _ = 1, 3 do collectgarbage() end
    return revived
  end

  local function declare_copy(run)
    operator "copy" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float64" },
      infer = function(shapes) return shapes.X end, reference = function(t) return t.X end,
    }
    kernel "copy" { name = "mine", run = run }
  end
]]

local function prints(expected, code)
  local folder <close> = shell.folder { ["a.lua"] = PRELUDE .. code }
  assert.equal(expected .. "\n", expect(0, {}, folder:opsh("run", "a.lua")))
end

describe("a finalizer", function()
  it("may change the lengths that edit_distance has checked", function()
    prints(
      "true",
      [[local ids, largest = zeros({ 1, 4 }, "int64"), 0
      for _, name in ipairs { "reference", "tuned" } do
        local refs, attrs = tensor({ 4 }, "int64"), { kernel = name }
        at_each_allocation(
          function() return refs:copy() end,
          function(lengths) largest = math.max(largest, ops.edit_distance(ids, ids, lengths, refs, attrs):max()) end,
          function(lengths) lengths:set(0, 1 << 30) end)
      end
      print(largest == 0)]]
    )
  end)

  it("may bring back a kernel's input whose buffer was replaced", function()
    prints(
      "21.0",
      [[local seen
      declare_copy(function(t) seen = t.X return t.X end)
      print(resurrect(function()
        ops.copy(full({ 3 }, 7), { kernel = "mine" })
        local small = seen
        ops.copy(zeros { 1 << 19 }, { kernel = "mine" })
        return small
      end):sum())]]
    )
  end)

  it("may bring back a timed buffer", function()
    prints("21.0", "print(resurrect(function() return timed.place(full({ 3 }, 7), 0) end):sum())")
  end)

  it("may close a worker whose ending is being read", function()
    prints(
      "done",
      [[at_each_allocation(
        function() return process.spawn(os.time, 1) end,
        function(worker) worker:ending() end,
        function(worker) worker:close() end)
      print "done"]]
    )
  end)

  it("may close a recorder of coverage that is being read", function()
    prints(
      "survived",
      [[
      local trace = require "opsh.core.trace"
      at_each_allocation(trace.recorder, trace.take, function(recorder) getmetatable(recorder).__gc(recorder) end)
      print "survived"]]
    )
  end)

  it("cannot end a guarded call", function()
    prints(
      "true",
      [[local was_open = true
      at_each_allocation(
        function() guard.finish() guard.begin("end", 0) return ones { 1 << 12 } end,
        function(x) guard.input("X", x, true) was_open = was_open and guard.is_open() end,
        guard.finish)
      print(was_open)]]
    )
  end)
end)

describe("a tensor", function()
  it("that a kernel kept from an earlier call never lies in protected memory", function()
    prints(
      "1.0",
      [[guard.begin("start", 0)
      local kept = guard.output("Out", zeros { 2 })
      guard.finish()
      guard.begin("start", 0)
      local input = guard.input("X", ones { 2 }, true)
      kept:set(0, 5)
      print(input:get(0))]]
    )
  end)

  it("lives as long as the loop that times it", function()
    prints(
      "0.5",
      [[local out = zeros { 99, 99 }
      local loop = timed.builtin(ops.inverse.handle, "tuned", eye(99) * 2, nil, { Output = out })
      collectgarbage()
      for _ = 1, 4 do zeros { 99, 99 } end
      loop(1)
      print(out:get(0, 0))]]
    )
  end)

  it("cannot be both an input and an output", function()
    prints(
      "InvalidArgument: inverse: output Output overlaps another tensor of the call",
      [[local a = eye(2)
      print(select(2, pcall(require("opsh.core.op").run, ops.inverse.handle, "tuned", { a }, {}, { Output = a })))]]
    )
  end)
end)
