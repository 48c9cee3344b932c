-- One sound variant of a corpus's kernel: its mutants, and how each is built and swept.
--
-- The compiler says which code is reachable: the lines that keep a place in the line table at -O2. So a path is
-- mutated whether or not a sweep finds it. A change to a dead part of a live line leaves the object code as it was.

local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local mutations = require "mutations"
local shell = require "opsh.shell"

---@class mutate.Mutant
---@field id string NAME-VARIANT-NUMBER, where number 0 is the original
---@field kind string
---@field diff string
---@field path? string of the changed file, in the corpus
---@field mutation? mutate.Mutation

---@class mutate.Variant
---@field corpus string
---@field name string
---@field flag string
---@field original mutate.Mutant
---@field mutants mutate.Mutant[]
local Variant = {}
Variant.__index = Variant

local CC = os.getenv "CC" or "cc"
local OUTCOMES = { [0] = "survived", [1] = "killed", [3] = "inconclusive" }

---@param words string[]
---@return boolean succeeded
---@return string output
local function cc(words)
  return shell.run(CC .. " -O2 -fPIC -pthread -w " .. shell.join(words))
end

---@param path string
---@return string
function Variant:read(path)
  return assert(file.read(self.corpus .. "/" .. path))
end

---@return table<string, table<integer, true>> lines by the path of a file in the corpus
function Variant:find_live_lines()
  local folder = self.corpus .. "/"
  local _, assembly = assert(cc { self.flag, "-gdwarf-4", "-S", "-o", "-", folder .. self.name .. ".c" })
  local by_path, by_number = {}, {}
  for number, line in assembly:gmatch '%.file%s+(%d+)%s+(".-)\n' do
    local path = line:gsub('" "', "/"):match '^"(.-)"'
    local inside = select(2, path:find(folder, 1, true))
    if inside then
      by_number[number] = {}
      by_path[path:sub(inside + 1)] = by_number[number]
    end
  end
  for number, line in assembly:gmatch "%.loc%s+(%d+)%s+(%d+)" do
    if by_number[number] then
      by_number[number][tonumber(line)] = true
    end
  end
  return by_path
end

---@param id string
function Variant:list_mutants(id)
  local live, paths, macros = self:find_live_lines(), {}, {}
  for path in pairs(live) do
    table.insert(paths, path)
    for macro in self:read(path):gmatch "#%s*define%s+([%w_]+)" do
      macros[macro] = true
    end
  end
  table.sort(paths)
  for _, path in ipairs(paths) do
    local source, lines = self:read(path), live[path]
    for _, mutation in ipairs(mutations.list(source, macros)) do
      if not mutation.statement_line or lines[mutation.line] or lines[mutation.statement_line] then
        table.insert(self.mutants, {
          id = ("%s-%d"):format(id, #self.mutants + 1),
          kind = mutation.kind,
          diff = ("%s:%d: %s"):format(path, mutation.line, mutations.show(source, mutation)),
          path = path,
          mutation = mutation,
        })
      end
    end
  end
end

---Copies the corpus into `folder`, with the mutant's change, and compiles it there.
---@param mutant mutate.Mutant
---@param folder string
---@return string? digest of the object code, if it compiles
function Variant:build(mutant, folder)
  local copy = "rm -rf FOLDER && cp -RL --no-preserve=mode CORPUS FOLDER"
  assert(shell.run((copy:gsub("%u%u+", { FOLDER = shell.quote(folder), CORPUS = shell.quote(self.corpus) }))))
  if mutant.mutation then
    assert(file.write(folder .. "/" .. mutant.path, mutations.apply(self:read(mutant.path), mutant.mutation)))
  end
  local object = folder .. "/mutant.o"
  if cc { self.flag, "-c", "-o", object, ("%s/%s.c"):format(folder, self.name) } then
    local _, digest = assert(shell.run(shell.join { "sha256sum", object }))
    return digest:match "%x+"
  end
end

---Runs the corpus's spec on what was built in `folder`. A spec may load the library, or compile the source beside it.
---@param folder string
---@param opsh string[] the command and its options
---@return string outcome
---@return string report
function Variant:sweep(folder, opsh)
  local library = folder .. "/mutant.so"
  assert(cc { "-shared", "-o", library, folder .. "/mutant.o", "-lm" })
  local environment =
    { "env", "KERNEL_LIBRARY=" .. library, "KERNEL_FLAGS=" .. self.flag, "XDG_CACHE_HOME=" .. folder .. "/cache" }
  local spec = shell.quote(("%s/%s.lua"):format(folder, self.name))
  local pipe = assert(io.popen(("%s %s %s 2>&1 </dev/null"):format(shell.join(environment), shell.join(opsh), spec)))
  local report = pipe:read "a"
  local _, ending, status = pipe:close()
  if ending ~= "exit" or not OUTCOMES[status] then
    error(("the sweep in %s gave no verdict (%s %d):\n%s"):format(folder, ending, status, report), 0)
  end
  return OUTCOMES[status], report
end

---@param corpus string
---@param name string
---@param variant string
---@return mutate.Variant
function Variant.new(corpus, name, variant)
  local id = name .. "-" .. variant
  local self = setmetatable({ corpus = corpus, name = name, flag = "-DV_" .. variant, mutants = {} }, Variant)
  self.original = { id = id .. "-0", kind = "original", diff = "" }
  self:list_mutants(id)
  return self
end

---Each C file is sound with no variant chosen, which is called "plain". The manifest lists the others.
---@param corpus string
---@return { name: string, variant: string }[]
function Variant.list_sound(corpus)
  local sound = {}
  for entry in lfs.dir(corpus) do
    if entry:find "%.c$" then
      table.insert(sound, { name = entry:sub(1, -3), variant = "plain" })
    end
  end
  table.sort(sound, function(a, b)
    return a.name < b.name
  end)
  for name, variant in assert(file.read(corpus .. "/manifest.tsv")):gmatch "\n([^\t\n]+)%.c\t([^\t\n]+)\tsound%f[%W]" do
    table.insert(sound, { name = name, variant = variant })
  end
  return sound
end

return Variant
