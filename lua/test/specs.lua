-- Runs spec text through the command line.
local shell = require "shell"

local specs = {}

-- Returns the exit status and the output. `files` may hold C sources and other specs.
function specs.run(text, files, ...)
  local folder <close> = shell.folder(files)
  folder:write("a.lua", text)
  return folder:opsh("a.lua", ...)
end

-- Asserts the status, and that the output holds each piece and shows nothing of opsh's own code.
function specs.expect(status, pieces, got, output)
  if got ~= status then
    error(("expected exit status %d, got %d:\n%s"):format(status, got, output), 2)
  end
  shell.holds(output, table.unpack(pieces))
  if output:find "%[opsh[%w._]*%]" or output:find "stack traceback" then
    error("opsh's own code shows in:\n" .. output, 2)
  end
  return output
end

-- y = 2x for float32, as a user's operator and a C kernel with the given body. `n` is the count of elements.
function specs.doubling(body, cases, fields)
  local spec = [[
    operator "twice" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
      infer = function(shapes) return shapes.X end,
      reference = function(t) return t.X * 2 end,
      generate = function(g) return { X = g:tensor { g:size() } } end,
    }
    local twice = native.load("k.c", { cflags = os.getenv "KERNEL_FLAGS" }):fn "void twice(float *x, float *y, long n)"
    kernel "twice" { name = "mine", run = function(t) twice(t.X, t.Out, t.X:numel()) end, %s }
    spec "twice"
    %s
  ]]
  local source = [[
    #include <fenv.h>
    #include <signal.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    static void right(const float *x, float *y, long n) { for (long i = 0; i < n; i++) y[i] = 2 * x[i]; }
    void twice(float *x, float *y, long n) {
      %s
    }
  ]]
  cases = cases or 'forward "eight" { inputs = { X = randn({ 8 }, "float32") } }'
  return spec:format(fields or "", cases), { ["k.c"] = source:format(body) }
end

return specs
