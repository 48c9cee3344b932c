local sqlite = require "opsh.core.sqlite"

describe("the SQLite binding", function()
  local connection
  before_each(function()
    connection = assert(sqlite.open(":memory:", true))
  end)

  it("binds and returns each type exactly", function()
    local statement = assert(connection:prepare "SELECT ? AS a, ? AS b, ? AS c, CAST(? AS BLOB) AS d, ? AS e, ? AS f")
    local rows = statement:run(math.mininteger, 0.1, "'; --\0\xff", "\0\xff\0", nil, true)
    assert.same({ { a = math.mininteger, b = 0.1, c = "'; --\0\xff", d = "\0\xff\0", f = 1 } }, rows)
  end)

  it("returns SQLite's failures, and runs again afterwards", function()
    assert.same({ nil, "no such table: t" }, { connection:prepare "SELECT * FROM t" })
    local statement = assert(connection:prepare "SELECT abs(?) AS size")
    assert.same({ nil, "integer overflow" }, { statement:run(math.mininteger) })
    assert.same({ { size = 2 } }, statement:run(-2))
  end)

  it("refuses wrong arguments and closed handles", function()
    local statement = assert(connection:prepare "SELECT ?")
    assert.error_matches(function()
      statement:run()
    end, "takes 1 values, got 0")
    assert.error_matches(function()
      statement:run {}
    end, "number or string expected")
    assert.error_matches(function()
      statement.run(connection, 1)
    end, "sqlite statement expected")
    assert.error_matches(function()
      connection:prepare(""):run()
    end, "closed or empty")
    connection:close()
    assert.error_matches(function()
      connection:prepare "SELECT 1"
    end, "connection is closed")
    statement:close()
    assert.error_matches(function()
      statement:run(1)
    end, "closed or empty")
  end)

  it("survives a finalizer that closes the running statement", function()
    local counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1e6) SELECT i FROM n"
    local statement = assert(connection:prepare(counting))
    collectgarbage()
    setmetatable({}, {
      __gc = function()
        statement:close()
      end,
    })
    assert.is_true(#statement:run() < 1e6)
  end)

  it("has XXH64 for its checksum", function()
    assert.equal(0xef46db3751d8e999, sqlite.checksum("", 0))
  end)
end)
