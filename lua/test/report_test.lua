local dkjson = require "dkjson"
local random = require("opsh.core.tensor").random
local shell = require "shell"
local store = require "store"
local text = require "opsh.report.text"

local AWKWARD = "<script>&\"' ]]> %s # TODO \\# é\0\27\r\n::x,y\xff\xed\xa0\x80\xef\xbf\xbf"

-- Loaded here, and in the processes whose standard output is the report.
local RESULTS = ([[
local result, awkward = require("store").result, %q
local heat = { slot = awkward, shape = { 2, 2 }, rows = 2, columns = 2, cells = { 0, 0.75, math.huge, 0 / 0 } }
local timing = { median = 0.1 + 0.2, spread = 0, bytes_per_second = 1, baseline = 0.2, ratio = 1.5, against = awkward }
return {
  result("a/forward/fine", { kernel = "k", status = "passed", tolerance_used = 0.25, worst_error = 0 / 0 }),
  result("b/timing/" .. awkward, {
    kernel = awkward, status = "failed", lines = { awkward, "second line" }, printed = awkward .. "\nok 9",
    replay = awkward, worst_error = math.huge, tolerance_used = math.huge, heat = heat, timing = timing,
  }),
  result("a/gradient/flat", { kernel = "k", status = "inconclusive", lines = { "too flat" } }),
  result("a/test/later", { status = "skipped", lines = { awkward } }),
}]]):format(AWKWARD)

describe("a report", function()
  local folder
  before_each(function()
    folder = shell.folder { ["results.lua"] = RESULTS }
  end)
  after_each(function()
    folder:__close()
  end)

  local function written(format)
    store.report(require("opsh.report." .. format).new(folder.path .. "/report"), load(RESULTS)(), { AWKWARD })
    return folder:read "report"
  end

  local function printed(format)
    local code = "package.path = %q; require('store').report(require('opsh.report.%s').new(), dofile 'results.lua')"
    return (select(2, folder:opsh("-e", code:format(shell.root .. "/lua/test/?.lua", format))))
  end

  it("in JUnit is XML, with an inconclusive case as an error", function()
    written "junit"
    local function query(xpath)
      return (select(2, folder:sh("xmllint --xpath " .. shell.quote(xpath) .. " report")):gsub("\n$", ""))
    end
    assert.equal(
      "4 1 1 1 2",
      query 'concat(/*/@tests, " ", /*/@failures, " ", /*/@errors, " ", sum(/*/*/@skipped), " ", count(/*/*))'
    )
    assert.equal("b/timing/" .. text.line(AWKWARD), query "string(//testcase[failure]/@name)")
    assert.equal("[k] too flat", query "string(//error/@message)")
    shell.holds(query "string(//failure)", text.visible(AWKWARD), "second line")
  end)

  it("in JUnit has only what Jenkins's junit-10.xsd allows", function()
    local allowed = {
      testsuites = " name time tests failures errors ",
      testsuite = " name time tests failures errors skipped ",
      testcase = " name time classname ",
      failure = " type message ",
      error = " type message ",
      skipped = " type message ",
      ["system-out"] = "",
    }
    for element, attributes in written("junit"):gmatch "<([%a-]+)([^>]*)>" do
      assert.truthy(allowed[element], element)
      for name, value in attributes:gmatch '(%a+)="([^"]*)"' do
        shell.holds(allowed[element], " " .. name .. " ")
        assert.truthy(name ~= "time" or element == "testcase" or value:find "^%d+%.%d%d%d$")
      end
    end
  end)

  it("in JSON keeps floats exact, and names what JSON has no number for", function()
    local json = written "json"
    assert.truthy(utf8.len(json))
    assert.is_nil(json:find "[\0-\9\11-\31]")
    local report = assert(dkjson.decode(json))
    assert.same({ 1, 1, 1, 1 }, { report.passed, report.failed, report.skipped, report.inconclusive })
    local failure = report.results[2].outcomes[1]
    assert.equal(text.utf8(AWKWARD), failure.kernel)
    assert.same({ 0, 0.75, "Infinity", "NaN" }, failure.heat.cells)
    assert.equal(0.1 + 0.2, failure.timing.median)
    assert.equal("inconclusive", report.results[3].status)
  end)

  it("in TAP has one test per case, which no name or output can turn into a pass", function()
    folder:write("run.tap", printed "tap")
    shell.holds(select(2, folder:sh "prove --exec cat run.tap"), "Tests: 4 Failed: 2)", "Failed tests:  2-3")
    assert.matches("\n# 1 passed, 1 failed, 1 skipped\n$", folder:read "run.tap")
  end)

  it("for GitHub is one line per case that needs attention", function()
    local failure, warning = printed("github"):match "^([^\n]*)\n([^\n]*)\n$"
    assert.matches("^::error file=spec/a.lua,line=7,title=[^:,]*::.*%%25s.*%%0Asecond line", failure)
    assert.equal(
      "::warning file=spec/a.lua,line=7,title=a/gradient/flat inconclusive::[k] inconclusive: too flat",
      warning
    )
  end)

  it("in HTML has failures first, and no markup of the user's", function()
    local page = written "html"
    assert.truthy(utf8.len(page))
    assert.is_nil(page:find "<script" or page:find "[\0-\9\11-\31]" or page:find "src=" or page:find "href=")
    assert.matches("1 failed, 1 inconclusive.*&lt;script&gt;.*too flat.*a/forward/fine", page)
    shell.holds(page, 'class="heat5" d="M0 1h.9v.9h-.9zM1 1h', "width:25.0%", "1.50x")
  end)

  it("is emptied when the run starts, so that no older verdict outlives a crash", function()
    written "junit"
    require("opsh.report.output").clear { folder.path .. "/report" }
    assert.equal("", folder:read "report")
  end)

  it("is refused where it cannot be written, or would replace a spec or a database", function()
    folder:write("g.db", store.fixture "golden-v1.db")
    for _, format in ipairs { "junit", "json", "html" } do
      local new = require("opsh.report." .. format).new
      for name, cause in pairs {
        ["no/r"] = "No such file",
        ["."] = "directory",
        ["results.lua"] = "Lua file",
        ["g.db"] = "database",
      } do
        shell.holds(store.refusal(store.report, new(folder.path .. "/" .. name), {}), name, cause)
      end
      shell.holds(store.refusal(store.report, new "/dev/full", {}), "/dev/full", "No space left")
    end
    assert.equal(RESULTS, folder:read "results.lua")
  end)
end)

describe("visible text", function()
  it("escapes only what cannot be shown", function()
    assert.equal("é😀\t\n\\x00\\x0d\\x7f\\xc2\\x9b\\xc3", text.visible "é😀\t\n\0\r\127\u{9b}\xc3")
  end)

  it("is valid UTF-8 without controls, whatever the bytes", function()
    local shown = text.line(random(3):bits({ 20000 }, "uint8"):bytes())
    assert.truthy(utf8.len(shown))
    assert.is_nil(shown:find "[\0-\31\127]")
  end)
end)
