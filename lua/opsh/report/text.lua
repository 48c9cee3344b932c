-- Turns names, messages and numbers into text that is safe to show. Names and messages may hold any bytes.

local text = {}

---@param bytes string
---@return string
local function hex_escapes(bytes)
  return (bytes:gsub(".", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end))
end

---Writes each byte that is not part of valid UTF-8 as \xNN.
---@param bytes string
---@return string
function text.utf8(bytes)
  local pieces, from = {}, 1
  while true do
    local _, bad = utf8.len(bytes, from)
    if not bad then
      return table.concat(pieces) .. bytes:sub(from)
    end
    pieces[#pieces + 1] = bytes:sub(from, bad - 1) .. hex_escapes(bytes:sub(bad, bad))
    from = bad + 1
  end
end

---Also writes as \xNN the control characters but tab and newline, and the two code points that XML forbids.
---@param bytes string
---@return string
function text.visible(bytes)
  if not bytes:find "[^ -~]" then
    return bytes
  end
  local shown = text.utf8(bytes):gsub("[\0-\8\11-\31\127]", hex_escapes)
  return (shown:gsub("\xc2[\x80-\x9f]", hex_escapes):gsub("\xef\xbf[\xbe\xbf]", hex_escapes))
end

---Visible text on one line.
---@param bytes string
---@return string
function text.line(bytes)
  return (text.visible(bytes):gsub("[\t\n]", hex_escapes))
end

---Spoils what a CI runner would take for a command in a log: `::` at the start of a line, and `##[` anywhere.
---@param shown string
---@return string
function text.inert(shown)
  local lines = ("\n" .. shown):gsub("([\n\r][\t\v\f \x80-\xff]*)::", "%1\\x3a:")
  return (lines:sub(2):gsub("(##%a*)%[", "%1\\x5b"))
end

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---Fills a template of XML or HTML as string.format does. A string is escaped, for content and quoted attributes
---alike. A list is taken for finished markup, and joined.
---@param template string
---@param ... string|number|string[]
---@return string
function text.markup(template, ...)
  local values = { ... }
  for i, value in ipairs(values) do
    if type(value) == "string" then
      values[i] = text.visible(value):gsub("[&<>\"']", ENTITIES)
    elseif type(value) == "table" then
      values[i] = table.concat(value)
    end
  end
  return template:format(table.unpack(values))
end

---Three digits and a unit, such as "12.3 us".
---@param seconds number
---@return string
function text.duration(seconds)
  for _, unit in ipairs { { "ns", 1e9 }, { "us", 1e6 }, { "ms", 1e3 } } do
    if seconds * unit[2] < 999.5 then
      return ("%.3g %s"):format(seconds * unit[2], unit[1])
    end
  end
  return ("%.3g s"):format(seconds)
end

---Such as "1 ms -> 1.5 ms (1.50x slower)".
---@param from number seconds
---@param to number seconds
---@return string
function text.time_change(from, to)
  local ratio, way = math.max(from / to, to / from), to < from and "faster" or "slower"
  return ("%s -> %s (%.2fx %s)"):format(text.duration(from), text.duration(to), ratio, way)
end

---Such as "1 run" or "2 runs".
---@param count integer
---@param noun string
---@return string
function text.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param machine opsh.Machine
---@return string
function text.machine(machine)
  return ("%s, %s, %s"):format(machine.cpu, machine.isa, text.count(machine.threads, "thread"))
end

return text
