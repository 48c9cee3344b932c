-- Prints the man page, with the options that the command line really has.

local options = require "opsh.cli.options"

local function escape(text)
  return (text:gsub("\\", "\\e"):gsub("%-", "\\-"))
end

local entries = {}
for i, option in ipairs(options.LIST) do
  local flags = escape(option[1]):gsub("%S+", "\\fB%0\\fR"):gsub(" ", ", ")
  entries[i] = (".TP\n%s%s\n%s"):format(flags, option[2] and " \\fI" .. option[2] .. "\\fR" or "", escape(option[3]))
end

local template = assert(require("opsh.file").read(arg[0]:match "^(.*/)" .. "opsh.1.in"))
io.write((template:gsub("@(%u+)@", { VERSION = require "opsh.version", OPTIONS = table.concat(entries, "\n") })))
