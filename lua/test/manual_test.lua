local file = require "opsh.file"
local lfs = require "lfs"
local shell = require "shell"
local specs = require "specs"

local function page(path)
  return assert(file.read(shell.root .. "/" .. path))
end

local function pages()
  local paths = { "README.md" }
  for name in lfs.dir(shell.root .. "/docs") do
    paths[#paths + 1] = name:find "%.md$" and "docs/" .. name or nil
  end
  return paths
end

local function checkout()
  local folder = shell.folder()
  assert.equal(0, folder:sh(("cp -r %s/spec . && mkdir build"):format(shell.quote(shell.root))))
  assert.equal(0, folder:sh(("ln -s %s build/opsh"):format(shell.quote(shell.opsh))))
  return folder
end

-- How many cases a sweep runs, and what they reach, depends on the compiler, and a replay line names it.
local function for_any_compiler(output)
  output = output:gsub("replay: CC=%S+ ", "replay: ")
  return (output:gsub(": %d+ cases ran[^\n]*(.-)\n(%d+ passed)", ": cases ran\n%2"))
end

local function follow_console(folder, where, block)
  for command, shown in (block:gsub("%$ ", "\0")):gmatch "%z([^\n]*)\n([^%z]*)" do
    local _, output = folder:sh(("cd %s && %s"):format(where, command))
    if command:find "%-%-timing" then
      -- A busy machine may leave a timing inconclusive.
      shell.holds(output, " passed, 0 failed")
    else
      assert.equal(for_any_compiler(shown), for_any_compiler(output))
    end
  end
end

-- A diff belongs to the file that the page named last.
local function follow_diff(folder, path, block)
  local before = ("\n" .. block):gsub("\n%+[^\n]*", ""):gsub("\n[ -]", "\n")
  local after = ("\n" .. block):gsub("\n%-[^\n]*", ""):gsub("\n[ +]", "\n")
  local text = assert(folder:read(path))
  local from, to = text:find(before, 1, true)
  folder:write(path, text:sub(1, assert(from, block) - 1) .. after .. text:sub(to + 1))
end

local function follow(path, where)
  local folder <close> = checkout()
  local examples, named = page "spec/examples/rms_norm.lua" .. page "spec/examples/log_softmax.lua", nil
  for prose, language, block in page(path):gmatch "(.-)```(%a+)\n(.-)```" do
    named = prose:match ".*`([%w_]+%.%a+)`:" or named
    if language == "console" then
      follow_console(folder, where, block)
    elseif language == "diff" then
      follow_diff(folder, where .. "/" .. named, block)
    elseif language == "lua" then
      for paragraph in (block .. "\n"):gmatch "(.-\n)\n" do
        shell.holds(examples, paragraph)
      end
    end
  end
end

describe("the manual", function()
  it("has a README that shows what happens", function()
    follow("README.md", ".")
  end)

  it("has a tutorial that leads from the bugs to a green run", function()
    follow("docs/tutorial.md", "spec/examples")
  end)

  it("has scripts that print what it says", function()
    local folder <close> = shell.folder()
    for name in ("api kernels contracts operators stock tensors blocks files install"):gmatch "%S+" do
      for code in page("docs/" .. name .. ".md"):gmatch "```lua\n(.-)```" do
        local printed = ("\n" .. code):gsub("\n[^\n]*", function(line)
          return line:find "^\n%-%-> " and line:sub(6) .. "\n" or ""
        end)
        folder:write("example.lua", code)
        local status, output = folder:opsh("run", "example.lua")
        assert.same({ 0, printed }, { status, (output:gsub("\t", "\n")) }, code)
      end
    end
  end)

  it("has specs that pass", function()
    specs.expect(0, { "7 passed" }, specs.run(page("docs/specs.md"):match "```lua\n(.-)```", nil, "--update"))
    specs.expect(2, { "2 skipped" }, specs.run(page("docs/timing.md"):match "```lua\n(.-)```"))
  end)

  it("shows sessions as they go", function()
    local folder <close> = shell.folder()
    local typed, printed = {}, {}
    for line in page("docs/repl.md"):match("```\n(opsh> .-)```"):gmatch "[^\n]*\n" do
      local statement = line:match "^opsh> (.*)" or line:match "^  %.%.%. (.*)"
      table.insert(statement and typed or printed, statement or line)
    end
    folder:write("typed", table.concat(typed))
    assert.same({ 0, table.concat(printed) }, { folder:sh "opsh <typed" })
  end)

  it("has a page of operators that is up to date", function()
    local folder <close> = shell.folder()
    local _, generated = folder:opsh("run", shell.root .. "/tools/operators_page.lua")
    assert(generated == page "docs/operators.md", "docs/operators.md is out of date: run `make docs`")
    _, generated = folder:opsh("run", shell.root .. "/tools/operators_page.lua", "stock")
    assert(generated == page "docs/stock.md", "docs/stock.md is out of date: run `make docs`")
  end)

  it("has tables that are up to date with the schema, as are the stubs and the accepted fields", function()
    local folder <close> = shell.folder()
    local status, stale = folder:opsh("run", shell.root .. "/tools/schema/generate.lua", "--check")
    assert(status == 0 and stale == "", "out of date, so run `make docs`:\n" .. stale)
  end)

  it("links only to pages and headings that exist", function()
    for _, path in ipairs(pages()) do
      for target, anchor in page(path):gmatch "%]%(([%w_./]*)#?([%w_-]*)%)" do
        target = target == "" and path or (path:match ".*/" or "") .. target
        assert(lfs.attributes(shell.root .. "/" .. target), path .. " links to " .. target)
        if anchor ~= "" then
          shell.holds(page(target):lower():gsub("[^%w_ #\n-]", ""):gsub(" ", "-"), "#-" .. anchor .. "\n")
        end
      end
    end
  end)
end)
