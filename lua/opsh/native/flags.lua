-- A user's `cflags`, sorted into what each step of a build takes.

local fields = require "opsh.fields"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local shell = require "opsh.shell"

local flags = {}

local LANGUAGES = { c = "c", C = "c++", cc = "c++", cpp = "c++", CPP = "c++", cxx = "c++" }
local MOST_RESPONSE_FILES = 100

local TAKES_A_WORD =
  fields.set_of [[-include -imacros -include-pch -isystem -iquote -idirafter -I -D -U -L -T -specs -Xlinker
  -Xclang -Xassembler -Xpreprocessor -mllvm]]
-- These choose what the compiler writes, or drop the debug information. Both are opsh's to decide.
local DROPPED =
  fields.set_of [[-M -MM -MD -MMD -MP -MG -c -S -E -P -dM -save-temps -s -g0 -g1 -ggdb0 -ggdb1 -gsplit-dwarf
  -gline-tables-only -Wl,-s -Wl,-S -Wl,--strip-all -Wl,--strip-debug]]
local DROPPED_WITH_A_WORD = fields.set_of "-MF -MT -MQ -MJ -o"

---@param path string
---@return "c"|"c++"|nil
function flags.language(path)
  return LANGUAGES[path:match "%.(%a+)$"]
end

---@param path string
---@return boolean
function flags.is_source(path)
  return flags.language(path) ~= nil or path:find "%.[sS]$" ~= nil
end

---@class opsh.Flags
---@field options string[] for the compiler
---@field link string[] for the linker: the options and the input files, in their order
---@field sources { path: string, language: string?, place: integer }[] the inputs to compile, and where in `link`
---@field language? string from the last -x
---@field files string[] response files
---@field appendix? string code to compile after the first source, as a part of it

---@param words string[]
---@param files string[] gets the response files
---@return string[]
local function expand_response_files(words, files)
  local expanded = {}
  for _, word in ipairs(words) do
    local path = tostring(word):match "^@(.+)"
    local text = path and file.read(path)
    if text and #files == MOST_RESPONSE_FILES then
      error(("there are more than %d response files; does %s name itself?"):format(MOST_RESPONSE_FILES, path), 0)
    elseif text then
      table.insert(files, path)
    end
    local inner = text and expand_response_files(shell.split(text), files) or { tostring(word) }
    table.move(inner, 1, #inner, #expanded + 1, expanded)
  end
  return expanded
end

---@param sorted opsh.Flags
---@param path string
local function add_input(sorted, path)
  table.insert(sorted.link, path)
  if sorted.language or flags.language(path) then
    table.insert(sorted.sources, { path = path, language = sorted.language, place = #sorted.link })
  end
end

---@param word string
---@return boolean
local function is_dropped(word)
  return DROPPED[word] or DROPPED_WITH_A_WORD[word] or (word:find "^%-M[FTQJ]" or word:find "^%-Wp,%-M") ~= nil
end

---@param cflags? string|string[]
---@return opsh.Flags
function flags.sort(cflags)
  local sorted = { options = {}, link = {}, sources = {}, files = {} }
  local given = type(cflags) == "table" and cflags or shell.split(cflags --[[@as string?]] or "")
  local option -- the one whose word comes next
  for _, word in ipairs(expand_response_files(given, sorted.files)) do
    if option == "-x" or (not option and word:find "^%-x.") then
      local language = option and word or word:sub(3)
      sorted.language = language ~= "none" and language or nil
    elseif not option and not word:find "^%-" and lfs.attributes(word, "mode") == "file" then
      add_input(sorted, word)
    elseif TAKES_A_WORD[option] or not (option or word == "-x" or is_dropped(word)) then
      table.insert(sorted.options, word)
      table.insert(sorted.link, word)
    end
    local takes_a_word = TAKES_A_WORD[word] or DROPPED_WITH_A_WORD[word] or word == "-x"
    option = not option and takes_a_word and word or nil
  end
  return sorted
end

---A shared library that the link found through the flags must be found when it runs, and not the system's namesake.
---@param words string[] for the linker
---@return string[] more
function flags.run_paths(words)
  local more = {}
  for i, word in ipairs(words) do
    local is_shared = not word:find "^%-" and word:find "%.so[%d.]*$"
    local folder = word == "-L" and words[i + 1] or word:match "^%-L(.+)" or is_shared and (word:match "^.*/" or ".")
    if folder then
      table.move({ "-Xlinker", "-rpath", "-Xlinker", file.absolute(folder) }, 1, 4, #more + 1, more)
    end
  end
  return more
end

---Several lists as one.
---@param ... any[]
---@return any[]
function flags.join(...)
  local joined = {}
  for _, words in ipairs { ... } do
    table.move(words, 1, #words, #joined + 1, joined)
  end
  return joined
end

return flags
