local core = require "opsh.core.tensor"
local database = require "opsh.store.database"
local goldens = require "opsh.store.goldens"
local machine = require "opsh.store.machine"
local shell = require "shell"
local store = require "store"

-- put.lua NAME COUNT VALUE sets COUNT goldens of 32 KiB each; more than about 60 overflow SQLite's cache.
local PUT = [[
local list = {}
for i = 1, tonumber(arg[2]) do
  list[i] = { id = "op/golden/" .. arg[1] .. i, inputs = "X", outputs = { Out = full({ 4096 }, tonumber(arg[3])) } }
end
if arg[4] == "die" then
  list[#list + 1] = setmetatable({}, { __index = function() os.execute "kill -KILL $PPID" end })
end
local ok, message = pcall(require("opsh.store.goldens").update, "g.db", { goldens = list })
print(ok and "stored" or message)
]]

describe("the golden database", function()
  local folder, path
  before_each(function()
    folder = shell.folder { ["put.lua"] = PUT }
    path = folder.path .. "/g.db"
  end)
  after_each(function()
    folder:__close()
  end)

  local function files()
    return (select(2, folder:sh "ls"))
  end

  it("keeps every bit of every dtype", function()
    local outputs, random = {}, core.random(1)
    for _, dtype in ipairs(core.dtypes) do
      outputs[dtype] = random:bits({ 3, 5 }, dtype)
    end
    local id = "op/golden/'); DROP TABLE goldens; \0\xff"
    goldens.update(path, { goldens = { { id = id, inputs = "X", outputs = outputs } } })
    local opened <close> = goldens.open(path)
    for dtype, value in pairs(outputs) do
      local read = opened:get(id).outputs[dtype]
      assert.same({ dtype, { 3, 5 }, value:bytes() }, { read:dtype(), read:shape(), read:bytes() })
    end
    assert.is_nil(opened:get(id:sub(1, -3)))
  end)

  it("reads version 1", function()
    folder:write("g.db", store.fixture "golden-v1.db")
    local opened <close> = goldens.open(path)
    local outputs = opened:get("a/golden/kinds").outputs
    assert.same({ 0.5, math.huge }, { outputs.Floats:get(0, 0), outputs.Floats:get(1, 0) })
    assert.same({ "bfloat16", { 1.5 } }, { outputs.Half:dtype(), outputs.Half:totable() })
    assert.same({ {}, true }, { outputs.Scalar:shape(), outputs.Scalar:get() })
    assert.same({ { 0, 2 }, { 0, 1, 3 } }, outputs.Tokens:offsets())
    assert.same({ 2, { 7 }, { 0, 3 } }, { #outputs.List, outputs.List:get(0):totable(), outputs.List:get(1):shape() })
    assert.same({ true, 0 }, { core.is_array(outputs.None), #outputs.None })
    assert.same({ compute = 0.5, memory = 2 }, opened:baseline("a/timing/t", "tuned", store.MACHINE).calibration)
    assert.equal(0, goldens.update(path, { goldens = { opened:get "a/golden/kinds" } }))
  end)

  it("keeps baselines apart by kernel and machine", function()
    local other = { cpu = "Some CPU", isa = "avx2", threads = 1 }
    goldens.update(path, { baselines = { store.baseline("t", 0.1), store.baseline("t", 2, other) } })
    local opened <close> = goldens.open(path)
    assert.same(store.baseline("t", 0.1), opened:baseline("op/timing/t", "tuned", store.MACHINE))
    assert.equal(2, opened:baseline("op/timing/t", "tuned", other).seconds)
    assert.is_nil(opened:baseline("op/timing/t", "reference", other))
  end)

  it("takes a missing or empty file for empty, and creates nothing", function()
    assert.same({}, store.contents(folder.path .. "/new/g.db"))
    assert.equal("put.lua\n", files())
    folder:write("g.db", "")
    assert.same({}, store.contents(path))
    assert.equal("", folder:read "g.db")
  end)

  it("takes any name for a file's", function()
    for _, name in ipairs { ":memory:", "file:x?mode=memory", "é 'q'/new/g.db" } do
      folder:opsh("-e", ("require('opsh.store.goldens').update(%q, {})"):format(name))
      shell.holds(folder:read(name), "SQLite format 3")
    end
  end)

  it("changes only what it is given, and no byte if that is nothing new", function()
    assert.equal(2, store.put(path, { a = 1, b = 2 }))
    assert.equal(1, store.put(path, { a = 1, b = 3 }))
    local before = folder:read "g.db"
    assert.equal(0, store.put(path, { b = 3 }))
    assert.same({ a = 1, b = 3 }, store.contents(path))
    assert.is_true(before == folder:read "g.db")
    assert.equal("g.db\nput.lua\n", files())
  end)

  it("holds no lock while it is open", function()
    store.put(path, { a = 1 })
    local opened <close> = goldens.open(path)
    assert.truthy(opened:get "op/golden/a")
    assert.same({ 0, "stored\n" }, { folder:sh "opsh run put.lua b 1 5" })
    assert.equal(5, opened:get("op/golden/b1").outputs.Out:get(0))
  end)

  it("lets concurrent writers take turns, from a missing file on", function()
    local _, output = folder:sh "for name in a b c d e f; do opsh run put.lua $name 1 1 & done; wait"
    assert.equal(("stored\n"):rep(6), output)
    assert.same({ a1 = 1, b1 = 1, c1 = 1, d1 = 1, e1 = 1, f1 = 1 }, store.contents(path))
  end)

  it("gives up on a lock that is never released", function()
    store.put(path, { a = 1 })
    local patience, holder = database.busy_timeout_seconds, assert(require("opsh.core.sqlite").open(path))
    finally(function()
      database.busy_timeout_seconds = patience
    end)
    database.busy_timeout_seconds = 0.01
    assert(holder:prepare("BEGIN EXCLUSIVE"):run())
    shell.holds(store.refusal(goldens.open, path), path, "database is locked")
    shell.holds(store.refusal(store.put, path, { a = 2 }), path, "database is locked")
    holder:close()
  end)

  it("has the old set after a kill in the middle of a write", function()
    for _, old in ipairs { {}, { a1 = 1 } } do
      if next(old) then
        store.put(path, old)
      end
      folder:sh "opsh run put.lua a 100 2 die"
      assert.is_true(#folder:read "g.db" > 1e6)
      assert.same(old, store.contents(path))
      assert.equal("g.db\nput.lua\n", files())
    end
  end)

  it("has the old set when the disk is full", function()
    store.put(path, { a1 = 1 })
    local _, output = folder:sh "trap '' XFSZ; ulimit -f 200; opsh run put.lua a 20 2"
    shell.holds(output, "cannot use g.db as the golden database: disk")
    assert.same({ a1 = 1 }, store.contents(path))
  end)

  it("reads in a read-only folder, and refuses to write there", function()
    store.put(path, { a1 = 1 })
    -- Permissions bind root only once it has given up the right to override them.
    local as_user = 'chmod a-w . g.db; $([ "$(id -u)" != 0 ] || echo setpriv --bounding-set=-dac_override) '
    local _, read =
      folder:sh(as_user .. [[opsh -e 'print(require("opsh.store.goldens").open("g.db"):get("op/golden/a1").id)']])
    local _, written = folder:sh(as_user .. "opsh run put.lua a 1 2; chmod u+w .")
    assert.equal("op/golden/a1\n", read)
    shell.holds(written, "g.db", "readonly database")
  end)

  local function spoiled(change)
    return function()
      store.put(path, { a = 1 })
      if type(change) == "string" then
        store.sql(path, change)
      else
        folder:write("g.db", change(folder:read "g.db"))
      end
    end
  end

  for _, unusable in ipairs {
    { "a text file", "not a database", spoiled(function()
      return "notes\n"
    end) },
    { "a file of one byte", "not a database", spoiled(function()
      return "x"
    end) },
    { "a history", "of some other kind", spoiled(function()
      return store.fixture "history-v1.db"
    end) },
    {
      "another program's database",
      "of some other kind",
      function()
        store.sql(path, "CREATE TABLE goldens (id)")
      end,
    },
    { "a newer schema", "schema version is 2", spoiled "PRAGMA user_version = 2" },
    { "a file without its last page", "malformed", spoiled(function(bytes)
      return bytes:sub(1, -4097)
    end) },
    { "a file without its last byte", "malformed", spoiled(function(bytes)
      return bytes:sub(1, -2)
    end) },
    { "changed data", "op/golden/a is damaged", spoiled "UPDATE outputs SET data = zeroblob(8)" },
    { "a changed dtype", "is damaged", spoiled "UPDATE outputs SET dtype = 'int64'" },
    { "changed inputs", "is damaged", spoiled "UPDATE goldens SET inputs = 'Y'" },
    { "a lost output", "is damaged", spoiled "DELETE FROM outputs" },
  } do
    it("refuses " .. unusable[1] .. ", and leaves it alone", function()
      unusable[3]()
      local before = folder:read "g.db"
      shell.holds(store.refusal(store.contents, path), path, unusable[2])
      shell.holds(store.refusal(store.put, path, { a = 1 }), path, unusable[2])
      assert.is_true(before == folder:read "g.db")
    end)
  end

  it("refuses a folder, and a path through a file", function()
    shell.holds(store.refusal(goldens.open, folder.path), "it is a directory")
    shell.holds(store.refusal(goldens.open, folder.path .. "/put.lua/g.db"), "Not a directory")
    shell.holds(store.refusal(goldens.update, folder.path .. "/put.lua/g.db", {}), "Not a directory")
  end)

  it("refuses a malformed tensor even under a right checksum", function()
    local records = require "opsh.store.records"
    for _, fields in ipairs {
      { shape = "[2]" },
      { shape = "[99999999999999999999]" },
      { shape = "[4294967296,4294967296]" },
      { shape = "[-1]" },
      { shape = "one" },
      { dtype = "complex" },
      { lod = "[[0,7]]" },
      { lod = "[0,1]" },
      { items = 3, item = 2 },
    } do
      local part =
        setmetatable(fields, { __index = { slot = "Out", item = 0, dtype = "int8", shape = "[1]", data = "x" } })
      records.write(path, function(db)
        records.save(db, { kind = records.GOLDEN, row = { id = "op/golden/a", inputs = "X" }, parts = { part } })
      end)
      shell.holds(store.refusal(store.contents, path), "cannot read the golden op/golden/a")
    end
  end)

  it("never gives a wrong value after damage to any byte", function()
    store.put(path, { a = 1.5 })
    local whole, used, random, refused = folder:read "g.db", {}, core.random(7), 0
    for position in whole:gmatch "()[^\0]" do
      used[#used + 1] = position
    end
    for _ = 1, 300 do
      local at = used[random:int(1, #used)]
      folder:write("g.db", whole:sub(1, at - 1) .. string.char(random:int(0, 255)) .. whole:sub(at + 1))
      local ok, found = pcall(function()
        local opened <close> = goldens.open(path)
        return opened:get "op/golden/a"
      end)
      assert(ok or require("opsh.problem").is(found), found)
      assert(not ok or not found or found.outputs.Out:get(0) == 1.5)
      refused = refused + (ok and 0 or 1)
    end
    assert.is_true(refused > 0)
  end)
end)

describe("the CPU's model", function()
  it("is read on x86-64 and aarch64", function()
    local x86 = "processor\t: 0\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Intel(R)  Xeon(R) \ncpu MHz\t: 2500\n"
    assert.equal("Intel(R) Xeon(R) (family 6 model 85)", machine.cpu_model(x86))
    local arm = "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\n"
    assert.equal("ARM implementer 0x41 part 0xd0c", machine.cpu_model(arm))
    assert.equal("unknown CPU", machine.cpu_model "")
  end)
end)
