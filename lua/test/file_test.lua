local file = require "opsh.file"
local shell = require "shell"

describe("opsh.file", function()
  it("makes folders, writes pieces and reads them back", function()
    local folder <close> = shell.folder()
    local path = folder.path .. "/a b/c/x"
    assert.is_true(file.make_folders(folder.path .. "/a b//c/"))
    assert.is_true(file.write(path, { "one", "", "\0two" }))
    assert.equal("one\0two", file.read(path))
    assert.same({ nil, path .. ": Not a directory" }, { file.make_folders(path .. "/y") })
    assert.same({ nil, folder.path .. ": Is a directory" }, { file.read(folder.path) })
  end)

  it("keeps the mode, and writes through links", function()
    local folder <close> = shell.folder { ["real/old"] = "old" }
    folder:sh "chmod 640 real/old && ln -s real/old link && ln -s real/new dangling"
    assert(file.write(folder.path .. "/link", "replaced"))
    assert(file.write(folder.path .. "/dangling", "made"))
    local _, output = folder:sh "stat -c %a real/old; readlink link dangling; cat real/old real/new"
    assert.equal("640\nreal/old\nreal/new\nreplacedmade", output)
  end)

  it("leaves the old file and nothing else when a write fails", function()
    local folder <close> = shell.folder { x = "old" }
    local code = shell.quote [[print(require("opsh.file").write("x", ("new"):rep(9999)))]]
    local _, output = folder:sh("(trap '' XFSZ; ulimit -f 1; opsh -e " .. code .. "); ls -A")
    assert.matches("^nil\tx: File too large[^\n]*\nx\n$", output)
    assert.equal("old", folder:read "x")
  end)

  it("writes to a device, and in order to a redirected standard output", function()
    assert.equal("/dev/full: No space left on device", (select(2, file.write("/dev/full", "x"))))
    local folder <close> = shell.folder()
    local code = shell.quote [[io.write "a" require("opsh.file").write("/dev/stdout", "b") io.write "c"]]
    folder:sh("opsh -e " .. code .. " > out")
    assert.equal("abc", folder:read "out")
  end)

  it("refuses a piece that is neither text nor a tensor before it touches the file", function()
    local folder <close> = shell.folder()
    assert.error_matches(function()
      file.write(folder.path .. "/x", { "a", 1 })
    end, "piece 2 must be a string or a tensor")
    assert.same({ 0, "" }, { folder:sh "ls -A" })
  end)
end)
