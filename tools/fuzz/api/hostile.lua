-- Spoils arguments: wrong types, extreme numbers, metatables, and finalizers that strike in the middle of a call.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local plausible = require "api.plausible"
local tensors = require "opsh.core.tensor"

local hostile = {}

local choose, random = plausible.choose, math.random

-- As a size, each is tiny or more than any machine can allocate; the low halves are the edges of 32 bits.
local HUGE = (1 << 48) - (1 << 32)
-- stylua: ignore
local NUMBERS = {
  0, -1, 1, 2, 9, 10, 65, -10, HUGE, HUGE + 1, HUGE + 100, HUGE + (1 << 31), HUGE + (1 << 31) - 1, 1 << 48, 1 << 61,
  -HUGE + 100, -(1 << 31), math.maxinteger, math.mininteger, 0.5, -0.0, 2 ^ 63, -2 ^ 63, 2 ^ 64, 1e308, 5e-324,
  math.huge, -math.huge, 0 / 0,
}
local STRINGS = { "", "\0", "float32\0x", "%s%n%", "\xff\xfe", "7", "18446744073709551616", ("x"):rep(5000) }
local EVENTS = { "__index", "__newindex", "__len", "__call", "__tostring", "__eq", "__lt", "__concat", "__pairs" }
local MOST_KEPT = 24

-- Userdata that earlier calls returned, which may since have been closed, finalized or reused.
local kept = { io.stdin, require("opsh.core.trace").recorder() }

local function remember(value)
  kept[#kept < MOST_KEPT and #kept + 1 or random(#kept)] = value
end

local function read(value)
  return tensors.is_tensor(value) and check.digest(value)
end

-- Reads what a call returned, now or after a finalizer has brought it back.
function hostile.keep(results)
  for i = 2, results.n do
    local function use(holder)
      remember(holder[1])
      read(holder[1])
    end
    if type(results[i]) == "userdata" then
      use(setmetatable({ results[i] }, { __gc = use }))
    end
  end
end

function hostile.read_kept()
  collectgarbage()
  for _, value in ipairs(kept) do
    read(value)
  end
end

local function odd_table()
  local nested, long = {}, {}
  nested[1] = nested
  for i = 1, 70 do
    long[i] = 1
  end
  return choose { {}, { {} }, nested, long, { 1, nil, 3 }, { [0] = 1, x = 2 }, { [true] = 1 }, { { 1 }, { 1, 2 } } }
end

local function hollow_tensor()
  local shape = choose { { 0, HUGE }, { HUGE, 0 }, { HUGE, 0, 0 }, { 0, 1 << 24, 1 << 24 }, { 1, 0, HUGE + 1 } }
  return tensors.zeros(shape, choose { "float64", "int64", plausible.dtype() })
end

-- stylua: ignore
local PLAIN = {
  number = function() return choose(NUMBERS) end,
  string = function() return choose(STRINGS) end,
  boolean = function() return random(2) == 1 end,
  nothing = function() end,
  coroutine = function() return coroutine.create(print) end,
  ["an earlier result"] = function() return choose(kept) end,
  ["an odd table"] = odd_table,
  ["a hollow tensor"] = hollow_tensor,
  ["another value"] = plausible.value,
}
local PLAIN_NAMES = fields.sorted_keys(PLAIN)

local function plain_value()
  return PLAIN[choose(PLAIN_NAMES)]()
end

local function misbehave()
  return random(4) == 1 and error(plain_value()) or plain_value(), plain_value()
end

local function is_open_table(value)
  return type(value) == "table" and not getmetatable(value)
end

-- It may pass for `original` on some reads, and not on others.
local function impostor(original)
  local is_table, events = is_open_table(original), {}
  for _, event in ipairs(EVENTS) do
    events[event] = random(2) == 1 and misbehave or nil
  end
  if is_table and random(2) == 1 then
    events.__index = function(_, key)
      return random(8) == 1 and misbehave() or original[key]
    end
  end
  local borrowed = type(original) == "userdata" and random(2) == 1 and getmetatable(original)
  return setmetatable(is_table and random(2) == 1 and fields.merge(original) or {}, borrowed or events)
end

-- A random argument, or a field somewhere inside one.
local function choose_place(arguments)
  local owner, key = arguments, random(arguments.n + 1)
  local path = "argument " .. key
  arguments.n = math.max(arguments.n, key)
  while is_open_table(owner[key]) and next(owner[key]) and random(4) > 1 do
    owner = owner[key]
    key = choose(fields.sorted_keys(owner))
    path = ("%s.%s"):format(path, key)
  end
  return owner, key, path
end

local function replacement_for(original)
  local roll = random(10)
  if roll == 1 then
    return "an impostor", impostor(original)
  elseif roll == 2 or roll < 6 and type(original) == "function" then
    return "a wild function", misbehave
  elseif roll < 6 and type(original) == "number" then
    return "number", choose(NUMBERS)
  elseif roll < 6 and tensors.is_tensor(original) then
    return "another tensor", roll == 3 and hollow_tensor() or plausible.tensor(roll == 4 and original:shape() or nil)
  end
  local name = choose(PLAIN_NAMES)
  return name, PLAIN[name]()
end

-- Returns what it did, in words, and whether the call is to meet only plain values.
function hostile.spoil(arguments)
  local deeds, is_plain = {}, random(6) > 1
  for i = 1, choose { 0, 1, 1, 1, 2, 3 } do
    local owner, key, path = choose_place(arguments)
    local name, value = replacement_for(owner[key])
    owner[key], is_plain = value, is_plain and name ~= "an impostor"
    deeds[i] = ("%s as %s"):format(path, name == "number" and value or name)
  end
  deeds[#deeds + 1] = not is_plain and "a finalizer" or nil
  return deeds[1] and table.concat(deeds, ", ") or "sound arguments", is_plain
end

local function wreck(value, depth)
  if is_open_table(value) and depth < 4 then
    for _, key in ipairs(fields.sorted_keys(value)) do
      wreck(value[key], depth + 1)
      value[key] = depth > 0 and random(2) == 1 and plain_value() or depth == 0 and value[key] or nil
    end
  elseif tensors.is_tensor(value) then
    pcall(value.assign, value, choose { -1, 100, 1 << 40 })
  elseif type(value) == "userdata" and value ~= io.stdin then
    pcall(getmetatable(value).__gc, value)
  end
end

local is_sprung = false

-- A finalizer may not steer the collector, so a hook does it.
function hostile.calm_collector_once_sprung()
  if is_sprung and collectgarbage "isrunning" then
    is_sprung = false
    collectgarbage "generational"
  end
end

-- Every allocation then runs a whole collection, and one of the first few wrecks the arguments. To be closed.
function hostile.set_trap(arguments)
  local fuse, trap = random(8), {}
  function trap.__gc()
    fuse = fuse - 1
    if fuse > 0 then
      setmetatable({}, trap)
    elseif fuse == 0 then
      is_sprung = true
      wreck(arguments, 0)
      pcall(guard.finish)
    end
  end
  local disarm = setmetatable({}, {
    __close = function()
      fuse = 0
      collectgarbage "generational"
    end,
  })
  collectgarbage("incremental", 1, 1000, 40)
  collectgarbage()
  setmetatable({}, trap)
  return disarm
end

return hostile
