-- Assertions about the files of one format.

local assert = require "luassert"
local formats = require "opsh.formats"
local shell = require "shell"

local checks = {}

function checks.holds_values(t, dtype, shape, values)
  assert.same({ dtype, shape, values }, { t:dtype(), t:shape(), t:totable() })
end

-- Asserts that `action(path, value)` raises a message that starts with the path and holds each piece.
function checks.fails(action, path, value, ...)
  local ok, message = pcall(action, path, value)
  assert.is_false(ok)
  assert.equal(path .. ": ", message:sub(1, #path + 2))
  assert.is_nil(message:find "%.lua:%d")
  shell.holds(message, ...)
end

-- Returns `load(content, name, options)` and `refuses(content, piece, ...)` for files with this extension.
function checks.for_extension(extension)
  local function with_file(content, action)
    local unique = os.tmpname()
    local path = unique .. "." .. extension
    local _ <close> = setmetatable({}, {
      __close = function()
        os.remove(path)
        os.remove(unique)
      end,
    })
    assert(require("opsh.file").write(path, content))
    return action(path)
  end
  local function load(content, name, options)
    return with_file(content, function(path)
      return formats.load(path, name, options)
    end)
  end
  local function refuses(content, ...)
    local pieces = { ... }
    with_file(content, function(path)
      checks.fails(formats.load, path, nil, table.unpack(pieces))
    end)
  end
  return load, refuses
end

return checks
