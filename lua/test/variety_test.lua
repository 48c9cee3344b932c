-- The files, paths, locales and machines that users really have.
local json = require "dkjson"
local shell = require "shell"
local specs = require "specs"
local expect, quote = specs.expect, shell.quote

local RIGHT, WRONG = "right(x, y, n);", "right(x, y, n); if (n) y[0] += 1;"
local SWEEP = 'sweep "generated" { largest = 3 }'

local function project(body, cases)
  local spec, files = specs.doubling(body, cases)
  files["a.lua"] = spec
  return shell.folder(files)
end

describe("a source file", function()
  local SPEC = [==[#!/usr/bin/env opsh
    -- Größe
    local f = native.load("k.c"):fn [[double f( // a comment
      double x)]]
    test "café" (function() error(f(2) .. " " .. #[[a
b]]) end)
  ]==]
  local KERNEL = "// Größe\n#define SCALED(x) \\\n  (2.5 * (x))\ndouble f(double x) { return SCALED(x); }\n"

  for name, form in pairs {
    CRLF = { "", "\r\n" },
    CR = { "", "\r" },
    ["a byte-order mark and CRLF"] = { "\u{feff}", "\r\n" },
  } do
    it("means the same with " .. name, function()
      local mark, line_end = table.unpack(form)
      local output = { "a.lua:5: general/test/café", "a.lua:5: 5.0 3" }
      expect(1, output, specs.run(mark .. SPEC:gsub("\n", line_end), { ["k.c"] = mark .. KERNEL:gsub("\n", line_end) }))
      local folder <close> = shell.folder { ["s.lua"] = mark .. "#!opsh" .. line_end .. "error 'ran'" }
      expect(1, { "s.lua:2: ran" }, folder:opsh("run", "s.lua"))
    end)
  end

  it("is told of a stray character that a web page put in", function()
    expect(2, { "a.lua:2: ", "not ASCII, such as a no-break space" }, specs.run '\nspec\u{a0}"inverse"')
  end)

  it("is refused as UTF-16, in either byte order and without a mark", function()
    for _, form in ipairs { { "\xff\xfe", "%0\0" }, { "\xfe\xff", "\0%0" }, { "", "%0\0" } } do
      local text = form[1] .. ("int f;\n"):gsub(".", form[2])
      local folder <close> = shell.folder { ["a.lua"] = text, ["k.c"] = text }
      expect(2, { "a.lua is encoded as UTF-16; save it as UTF-8" }, folder:opsh "a.lua")
      expect(2, { "a.lua is encoded as UTF-16" }, folder:opsh("run", "a.lua"))
      expect(1, { "k.c is encoded as UTF-16" }, folder:opsh("-e", "native.load 'k.c'"))
    end
  end)
end)

describe("a path", function()
  local NAMES = { [[-it's "é" $HOME `id` #1; %s*]], "@tab\there", "back\\ slash", "two\nlines", "Latin-1 \xe9" }

  for _, name in ipairs(NAMES) do
    it(("such as %q reaches the compiler and the replay command"):format(name:gsub("[^ -~]", "?")), function()
      local spec = [[
        local f = native.load(%q):fn "int f(void)"
        kernel "reverse" { name = "-k", run = function() error("version " .. f()) end }]]
      local case = "spec 'reverse' forward %q { inputs = { X = eye(2) }, attrs = { axis = 0 } }"
      local folder <close> = shell.folder {
        ["./" .. name .. "/k.c"] = '#include "v.h"\nint f(void) { return VERSION; }',
        ["./" .. name .. "/v.h"] = "#define VERSION 1",
        ["./" .. name .. ".lua"] = spec:format(name .. "/k.c"),
        ["./" .. name .. "/a.lua"] = case:format(name),
      }
      local first = expect(1, { "version 1" }, folder:opsh("--seed=-3", "--", name .. ".lua", name))
      folder:write("./" .. name .. "/v.h", "#define VERSION 2")
      expect(1, { "version 2", "0 passed, 1 failed" }, folder:sh("bash -c " .. quote(first:match "replay: ([^\n]*)")))
    end)
  end

  it("of the cache, the database and the reports may be as odd", function()
    local folder <close> = project(RIGHT, 'golden "g" { inputs = { X = ones({ 2 }, "float32") } }')
    local command = [[D="$PWD"/%s; mkdir "$D"; XDG_CACHE_HOME="$D" opsh a.lua --db "$D/g?.db" --json "$D/r.json" ]]
    expect(0, { "1 passed" }, folder:sh(command:format(quote(NAMES[1])) .. "--update --record"))
    expect(0, { "1 passed" }, folder:sh(command:format(quote(NAMES[1]))))
    expect(0, { "g?.db\nhistory.db\nopsh\nr.json\n" }, folder:sh("ls ./" .. quote(NAMES[1])))
  end)
end)

describe("a locale with a decimal comma", function()
  local locales

  setup(function()
    locales = shell.folder()
    expect(0, {}, locales:sh "localedef -i de_DE -f ISO-8859-1 ./de_DE")
  end)

  teardown(function()
    local _ <close> = locales
  end)

  local function run_in_german(folder, words)
    return folder:sh(("LOCPATH=%s LC_ALL=de_DE opsh %s"):format(quote(locales.path), words))
  end

  it("that a spec or a kernel sets changes no report", function()
    local function report(in_spec, in_kernel)
      local body = "char *setlocale(int, const char *); " .. in_kernel .. WRONG
      local folder <close> = project(body, in_spec .. SWEEP)
      local output = expect(1, { "0 passed, 1 failed" }, run_in_german(folder, "a.lua --json r.json --junit r.xml"))
      assert.is_table(json.decode(folder:read "r.json"))
      assert.truthy(folder:read("r.xml"):find 'time="%d+%.%d+"')
      return output
    end
    local plain = report("", "")
    assert.equal(plain, report('assert(os.setlocale "" == "de_DE") ', ""))
    assert.equal(plain, report("", 'if (!setlocale(6 /* LC_ALL */, "")) abort();'))
  end)

  it("applies to C code, and not to Lua", function()
    local folder <close> = shell.folder {
      ["s.lua"] = [[assert(os.setlocale "")
        print(native.load("libc.so.6"):fn "double atof(const char *)" "1,5", tensor { 2.5 }, "B" < "a")]],
    }
    expect(0, { "1.5\ttensor([2.5], dtype=float64, shape=[1])\ttrue" }, run_in_german(folder, "run s.lua"))
  end)
end)

describe("a run", function()
  local AS_USER = '$([ "$(id -u)" != 0 ] || echo setpriv --bounding-set=-dac_override) '

  it("needs no home and no right to write to the checkout", function()
    local folder <close> = project(RIGHT, 'golden "g" { inputs = { X = ones({ 2 }, "float32") } }')
    local temporary <close> = shell.folder()
    expect(0, {}, folder:opsh("a.lua", "--update"))
    local function run(home, words)
      local command = "chmod -R a-w .; (unset HOME XDG_CACHE_HOME; %s TMPDIR=%s env %s opsh a.lua %s); s=$?; "
      return folder:sh(command:format(home, quote(temporary.path), AS_USER, words) .. "chmod -R u+w .; exit $s")
    end
    expect(0, { "1 passed" }, run("", ""))
    expect(0, { "1 passed" }, run('HOME="$PWD"', ""))
    expect(2, { "history.db" }, run("", "--record"))
    expect(2, { "r.xml", "Permission denied" }, run("", "--junit r.xml"))
  end)

  it("ends quietly at a closed pipe, or says so if SIGPIPE is ignored", function()
    local folder <close> = project(RIGHT)
    local closed_pipe = "mkfifo p; exec 3<>p 4>p 3<&-; rm p; env --%s-signal=PIPE opsh a.lua >&4"
    assert.same({ 141, "" }, { folder:sh(closed_pipe:format "default") })
    expect(2, { "standard output: Broken pipe" }, folder:sh(closed_pipe:format "ignore"))
  end)

  it("fails if its output is closed or full, and writes it to no other file", function()
    local folder <close> = shell.folder { ["a.lua"] = 'log = io.open("log", "w") test "t" (os.time)' }
    expect(2, { "standard output: Bad file descriptor" }, folder:sh "opsh a.lua >&-")
    assert.equal("", folder:read "log")
    expect(2, { "cannot write to the standard output" }, folder:sh "opsh -e 'print(1)' >/dev/full")
  end)

  it("still hears a kernel when its input and its errors are closed", function()
    local folder <close> = project(RIGHT .. 'fputs("k.c:1:1: runtime error: overflow\\n", stderr);')
    for _, closed in ipairs { "<&-", "2>&-", "<&- 2>&-" } do
      expect(1, { "runtime error: overflow" }, folder:sh("opsh a.lua " .. closed))
    end
  end)

  it("reports the same on one core as with 64 workers and threads", function()
    local folder <close> = shell.folder {
      ["a.lua"] = [[spec "inverse"
        for i = 1, 70 do
          forward("small " .. i) { inputs = { Input = randn { 2, 2 } + eye(2) * 9 } }
        end
        test "large" (function()
          local x, y = randn { 600, 700 }, ops.inverse(randn { 3000, 6, 6 } + eye(6) * 9)
          print(("%a %a %a"):format(x:exp():sum(), ops.squared_l2_distance(x, x * 2):sum(), y:sum()))
        end)]],
    }
    local first_core = [[$(taskset -cp $$ | sed 's/.*: //; s/[,-].*//')]]
    local alone = expect(0, { "71 passed" }, folder:sh("taskset -c " .. first_core .. " opsh a.lua -v"))
    assert.equal(alone, expect(0, {}, folder:sh "opsh a.lua -v --jobs 64 --threads 64"))
  end)
end)
