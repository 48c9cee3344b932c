-- Usage: opsh run generate.lua [--check]
-- Rewrites the files that are made from lua/opsh/schema. With --check it only lists those that are out of date.

local folder = arg[0]:match "^(.*/)" or "./"
package.path = folder .. "?.lua;" .. package.path

local annotations = require "annotations"
local fields = require "opsh.fields"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local tables = require "tables"

local ROOT = folder .. "../../"
local NOTICE = "-- Made by `make docs` from lua/opsh/schema/*.txt; edit those.\n"

local pages = {}
for name in lfs.dir(ROOT .. "docs") do
  if name:find "%.md$" then
    pages[name] = assert(file.read(ROOT .. "docs/" .. name))
  end
end

local made = {
  ["lua/opsh/accepted.lua"] = NOTICE .. annotations.accepted(),
  ["lua/types/schema.lua"] = "---@meta\n" .. NOTICE .. annotations.internal(),
}
for name, text in pairs(tables.refresh(pages)) do
  made["docs/" .. name] = text
end

for _, path in ipairs(fields.sorted_keys(made)) do
  if file.read(ROOT .. path) ~= made[path] then
    print(path)
    if arg[1] ~= "--check" then
      local output = assert(io.open(ROOT .. path, "w"))
      assert(output:write(made[path]))
      assert(output:close())
    end
  end
end
