local shell = require "shell"

local BUILD = shell.opsh:match "(.*)/"
-- -o takes the build as it is, whatever flags it was made with.
local MAKE = ("env -u MAKEFLAGS make -s -C %s -o all BUILD=%s "):format(shell.quote(shell.root), shell.quote(BUILD))

local MODULE_TEST = [[
local opsh = require "opsh"
assert(tensor == nil, "the module sets no globals")
local ops, eye = opsh.ops, opsh.eye
local file = io.open("k.c", "w")
file:write "void fill(double *x, long n) { for (long i = 0; i < n; i++) x[i] = 1; }"
file:write "void crash(void) { __builtin_trap(); }"
file:close()
local lib = opsh.native.load "k.c"
local fill, crash = lib:fn "void fill(double *x, long n)", lib:fn "void crash(void)"
opsh.kernel "inverse" { name = "ones", run = function(t) fill(t.Output, t.Output:numel()) end }
opsh.kernel "inverse" { name = "crash", run = function() crash() end }
assert(ops.inverse(eye(2), { kernel = "ones" }):sum() == 4)
assert(tostring(select(2, pcall(ops.inverse, eye(2), { kernel = "crash" }))):find "kernel 'crash'")
assert(select(2, pcall(ops.inverse, opsh.zeros { 2, 3 })).kind == "InvalidArgument")
assert(opsh.gradcheck("inverse", { Input = eye(3) * 2 }))
for _, name in ipairs { "t.npz", "t.safetensors" } do
  opsh.tensor.save(name, { t = eye(3) })
  assert(opsh.allclose(opsh.tensor.load(name).t, ops.inverse(eye(3))))
end
assert(tostring(eye(1)):find "dtype=float64")
opsh.diff(eye(2), eye(2))
opsh.help(ops.inverse)
]]

local function succeed(folder, command)
  local status, output = folder:sh(command)
  assert.equal(0, status, output)
  return output
end

-- What a stock interpreter needs to load the module under a prefix, and to load a sanitized one.
local function lua_environment(prefix)
  local sanitizer = "$(ldd %s | grep -o '/[^ ]*libasan[^ ]*')"
  return ('LUA_CPATH="$PWD/%s/lib/lua/5.4/?.so;;" ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=%s '):format(
    prefix,
    sanitizer:format(shell.quote(shell.opsh))
  )
end

describe("make install", function()
  local folder

  setup(function()
    folder = shell.folder { ["module.lua"] = MODULE_TEST }
    succeed(folder, MAKE .. [[install PREFIX="$PWD/it's here" && mv "it's here" "my prefix"]])
  end)

  teardown(function()
    local _ <close> = folder
  end)

  it("gives a program that works after a move", function()
    local output = succeed(folder, [[PATH="$PWD/my prefix/bin:$PATH" && opsh new reverse && opsh reverse.lua]])
    shell.holds(output, "2 passed, 0 failed")
    succeed(folder, "'my prefix/bin/opsh' 'my prefix/share/opsh/spec/reverse.lua' --filter forward")
  end)

  it("gives a module for stock Lua, and for busted, which loads it afresh for each file", function()
    succeed(folder, lua_environment "my prefix" .. "lua5.4 module.lua")
    for _, name in ipairs { "a", "b" } do
      folder:write(("spec/%s_spec.lua"):format(name), 'it("works", function() dofile "module.lua" end)')
    end
    shell.holds(succeed(folder, lua_environment "my prefix" .. 'lua5.4 "$(command -v busted)"'), "2 successes")
  end)

  it("gives a man page and completions that have every option", function()
    local page = succeed(folder, "groff -man -Tascii -ww -P-cbou 'my prefix/share/man/man1/opsh.1'")
    assert.falsy(page:find "warning")
    local function complete(...)
      local script = '. "$0"; COMP_WORDS=(opsh "$@"); COMP_CWORD=$#; _opsh; echo "${COMPREPLY[*]}"'
      local words = { "bash", "-c", script, "my prefix/share/bash-completion/completions/opsh", ... }
      return succeed(folder, require("opsh.shell").join(words))
    end
    local bash, zsh = complete "-", folder:read "my prefix/share/zsh/site-functions/_opsh"
    local fish = folder:read("my prefix/share/fish/vendor_completions.d/opsh.fish"):gsub(" %-l ", " --")
    for _, option in ipairs(require("opsh.cli.options").LIST) do
      for _, text in ipairs { page, bash, zsh, fish } do
        shell.holds(text, option[1]:match "%S+$")
      end
    end
    assert.equal("avx2 avx512\n", complete("--isa", "av"))
    assert.equal("dump diff\n", complete("golden", "d"))
    assert.equal("my prefix\n", complete "my")
  end)

  it("gives definitions of every public name", function()
    local environment = {}
    local defined = assert(load(folder:read "my prefix/share/opsh/types/opsh.lua", "definitions", "t", environment))()
    local sorted_keys = require("opsh.fields").sorted_keys
    assert.same(sorted_keys(require "opsh"), sorted_keys(environment))
    assert.same(sorted_keys(require "opsh"), sorted_keys(defined))
    shell.holds(folder:read "my prefix/share/opsh/types/opsh.lua", "function Generator:tensor(", "---@field normwise?")
  end)
end)

describe("make uninstall", function()
  it("removes from under DESTDIR what was installed, and nothing else", function()
    local folder <close> = shell.folder { ["a root/opt/bin/other"] = "", ["a root/opt/share/opsh/mine"] = "" }
    local place = [[ DESTDIR="$PWD/a root" PREFIX=/opt]]
    succeed(folder, MAKE .. "install" .. place .. " && 'a root/opt/bin/opsh' --version")
    succeed(folder, MAKE .. "uninstall" .. place .. " && " .. MAKE .. "uninstall" .. place)
    assert.equal("a root/opt/bin/other\na root/opt/share/opsh/mine\n", succeed(folder, "find a* -type f | sort"))
  end)
end)

describe("the Debian package", function()
  it("names its dependencies, and works where it is unpacked", function()
    local folder <close> = shell.folder { ["module.lua"] = MODULE_TEST }
    local build = 'mkdir b && cp %s/opsh %s/opsh.so b && B=$PWD/b && cd %s && tools/package/deb.sh "$B"'
    succeed(folder, build:format(shell.quote(BUILD), shell.quote(BUILD), shell.quote(shell.root)))
    local depends = succeed(folder, "dpkg-deb -f b/opsh_*.deb Depends")
    shell.holds(depends, "liblapacke", "libopenblas0-openmp", "libedit2", "libsqlite3-0", "gcc")
    local output = succeed(folder, "dpkg-deb -x b/opsh_*.deb 'a root' && 'a root/usr/bin/opsh' --version")
    assert.equal("opsh " .. require "opsh.version" .. "\n", output)
    shell.holds(assert(folder:read "a root/usr/share/doc/opsh/copyright"), "opsh", "PUC-Rio", "argparse", "dkjson")
    succeed(folder, lua_environment "a root/usr" .. "lua5.4 module.lua")
  end)
end)
