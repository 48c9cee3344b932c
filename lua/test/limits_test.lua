-- Past a limit, refusal needs little memory and time; below it, the cost follows the job.

local bytes = require "file_bytes"
local shell = require "shell"

local CPU_SECONDS = 20

-- AddressSanitizer reserves terabytes of address space, so under it only the time is capped.
local is_sanitized = require("opsh.file").read("/proc/self/maps"):find "asan" ~= nil

local function capped(mebibytes, code, files)
  local folder <close> = shell.folder(files)
  local memory = is_sanitized and "" or ("ulimit -v %d;"):format(mebibytes << 10)
  local command = "ulimit -t %d; %s OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 opsh --threads 1 -e %s"
  return folder:sh(command:format(CPU_SECONDS, memory, shell.quote(code)))
end

local function bomb()
  local members = {}
  for i = 1, 9 do
    members[i] = { i .. ".npy", "", method = 8, size = 4000000000, packed_size = 4000000 }
  end
  return bytes.zip(members, ("\0"):rep(36000000))
end

describe("under caps on memory and time", function()
  for _, excess in ipairs {
    { "rank", "zeros { 9, 9, 9, 9, 9, 9, 9, 9, 9, 9 }", "at most rank 9" },
    { "elements", "zeros { 1 << 24, 1 << 24, 2 }", "the limit is 2^48" },
    { "elements by broadcasting", "ones({ 1 }):broadcast_to { 1 << 25, 1 << 25 }", "the limit is 2^48" },
    { "nesting of a list", "local t = {}; t[1] = t; tensor(t)", "9" },
    { "levels of a LoD", "ones({ 1 }):with_lengths(ones({ 9, 1 }, 'int64'):totable())", "at most 8 levels" },
    { "a list attribute", "ops.reverse(eye(2), { axis = zeros({ 65 }, 'int64'):totable() })", "64" },
    { "a prototype", "native.load('libm.so.6'):fn(('const '):rep(1e6) .. 'double cos(double)')", "16384" },
  } do
    it("refuses too much " .. excess[1], function()
      local status, output = capped(400, excess[2])
      assert.equal(1, status, output)
      shell.holds(output, excess[3])
    end)
  end

  for _, excess in ipairs {
    { "header.npy", bytes.npy_with_header((" "):rep((1 << 20) + 1), "", 2), "1048576" },
    { "shape.npy", bytes.npy("<f8", "(1000000, 1000000)", ""), "truncated" },
    { "header.safetensors", ("<I8"):pack(100000001), "100000000" },
    { "deep.safetensors", bytes.safetensors('{"__metadata__":' .. ("["):rep(1 << 20)), "nest" },
    { "bomb.npz", bomb(), "limit" },
  } do
    it("refuses " .. excess[1], function()
      local status, output = capped(400, ("tensor.load %q"):format(excess[1]), { [excess[1]] = excess[2] })
      assert.equal(1, status, output)
      shell.holds(output, excess[3])
    end)
  end

  it("reports on a large tensor that differs, across the pieces that it takes it in", function()
    local status, output = capped(
      400,
      [[local a = ones({ 1 << 23 }, "float32")
        local b = a:copy()
        for i = 0, 3 do a:set((i << 21) + 5, 2 + i * 1e-3) end
        print(select(2, allclose(a, b)))]]
    )
    assert.equal(0, status, output)
    assert.truthy(output:find "4 of 8388608.*%[6291461%].*%[4194309%].*%[2097157%]", output)
    shell.holds(output, "indices 5, 2097157, 4194309 and so on", "is 2.0015 times")
  end)

  it("finds the largest changes of a large golden, exactly", function()
    local status, output = capped(
      1000,
      [[local old = full({ 1 << 22 }, 1 << 62, "int64")
        local new, lines = old + 1, {}
        new:set(77, (1 << 62) - 3)
        local golden = require("opsh.report.stored").golden
        golden.differences({ outputs = { Out = old } }, { outputs = { Out = new } }, lines)
        print(table.concat(lines, "\n"))]]
    )
    assert.equal(0, status, output)
    shell.holds(output, "4194304 of 4194304 elements differ, by at most 3\n    [77] ")
  end)

  it("says so if LAPACK has too little memory, and never waits for more", function()
    for _, mebibytes in ipairs { 150, 250, 600 } do
      local status, output = capped(mebibytes, 'print(ops.inverse(eye(200), { kernel = "reference" }):sum())')
      assert.truthy(output == "200.0\n" or mebibytes < 600 and status <= 2 and output:find "not enough memory", output)
    end
  end)
end)

describe("a golden that is too large to store", function()
  it("fails its case alone", function()
    local folder <close> = shell.folder {
      ["a.lua"] = [[
        require("opsh.store.goldens").most_bytes = 80
        spec "reverse"
        golden "fits" { inputs = { X = arange(10) }, attrs = { axis = 0 } }
        golden "too large" { inputs = { X = arange(11) }, attrs = { axis = 0 } }
      ]],
    }
    local status, output = folder:opsh("a.lua", "--update")
    assert.equal(1, status, output)
    shell.holds(output, "Out takes 88 bytes, and a golden's tensor may take 80", "1 passed, 1 failed")
    assert.same({ 0, "golden reverse/golden/fits: Out float64 [10]\n" }, { folder:opsh("golden", "list") })
  end)
end)
