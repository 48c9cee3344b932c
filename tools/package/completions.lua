-- Usage: completions.lua bash|zsh|fish    Prints that shell's completions, with the command line's real options.

local fields = require "opsh.fields"
local quote = require("opsh.shell").quote

local COMMANDS = "run new ops help golden history report"
-- What follows a word, where that is one of a few.
local CHOICES = {
  golden = "list show dump diff merge prune",
  history = "merge",
  new = table.concat(require("opsh.op.registry").names(), " "),
  help = table.concat(require("opsh.op.registry").names(), " "),
  ["--isa"] = "baseline avx2 avx512",
  ["--kernel"] = "reference tuned",
}

local OPTIONS = {
  { "-e", "CODE", "Run this Lua code." },
  { "-h --help", nil, "Show the usage." },
  table.unpack(require("opsh.cli.options").LIST),
}

local flags = {}
for _, option in ipairs(OPTIONS) do
  for name in option[1]:gmatch "%S+" do
    local takes_file = option[2] == "FILE" or option[2] == "PATH"
    flags[#flags + 1] = { name = name, value = option[2], help = option[3], takes_file = takes_file }
  end
end

local function each_command_choice(format)
  local lines = {}
  for command in COMMANDS:gmatch "%S+" do
    lines[#lines + 1] = CHOICES[command] and format:format(command, CHOICES[command])
  end
  return table.concat(lines, "\n")
end

local shells = {}

function shells.bash()
  local values = {}
  for _, flag in ipairs(flags) do
    local action = flag.takes_file and "files=yes" or "words=" .. quote(CHOICES[flag.name] or "")
    values[#values + 1] = flag.value and ("  %s) %s ;;"):format(flag.name, action)
  end
  return ([=[
_opsh() {
  local word=${COMP_WORDS[COMP_CWORD]} words= files=
  case ${COMP_WORDS[COMP_CWORD-1]} in
%s
%s
  *) if [[ $word == -* ]]; then words='%s'; else words='%s' files=yes; fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word"; [ -z "$files" ] || compgen -f -- "$word")
  [ -z "$files" ] || compopt -o filenames 2>/dev/null
  return 0
}
complete -F _opsh opsh]=]):format(
    table.concat(values, "\n"),
    each_command_choice "  %s) words='%s' ;;",
    table.concat(fields.names(flags), " "),
    COMMANDS
  )
end

function shells.zsh()
  local lines = {}
  for i, flag in ipairs(flags) do
    local action = flag.takes_file and "_files" or CHOICES[flag.name] and ("(%s)"):format(CHOICES[flag.name]) or " "
    local value = flag.value and (":%s:%s"):format(flag.value, action) or ""
    lines[i] = quote(("%s[%s]%s"):format(flag.name, flag.help:gsub("[][]", "\\%0"), value))
  end
  return ([[
#compdef opsh
local context state state_descr line
typeset -A opt_args
_arguments \
  %s \
  '*:argument:->words' && return
[ "$state" = words ] || return
case $words[CURRENT-1] in
%s
  *) _alternative 'commands:command:(%s)' 'files:file:_files' ;;
esac]]):format(table.concat(lines, " \\\n  "), each_command_choice "  %s) compadd %s ;;", COMMANDS)
end

function shells.fish()
  local lines = {
    ("complete -c opsh -n __fish_use_subcommand -a '%s'"):format(COMMANDS),
    each_command_choice "complete -c opsh -n '__fish_seen_subcommand_from %s' -a '%s'",
  }
  for _, flag in ipairs(flags) do
    local name = flag.name:gsub("^%-%-?", { ["-"] = "-s ", ["--"] = "-l " })
    local value = flag.takes_file and " -r" or flag.value and " -x -a " .. quote(CHOICES[flag.name] or "") or ""
    lines[#lines + 1] = ("complete -c opsh %s%s -d %s"):format(name, value, quote(flag.help))
  end
  return table.concat(lines, "\n")
end

print(shells[arg[1]]())
