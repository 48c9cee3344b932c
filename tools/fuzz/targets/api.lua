-- Every Lua-facing function, with spoilt arguments. An input is the seed of a round, in which a worker calls each
-- function once. A call may raise, but must not crash or hang; and a public function that is given plain values must
-- refuse them itself, not trip over them.

local calls = require "api.calls"
local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local hostile = require "api.hostile"
local lfs = require "opsh.core.lfs"
local process = require "opsh.core.process"

local CALL_SECONDS = 60
-- Hostile metatables make endless loops in Lua, which are no fault.
local HOOK_INSTRUCTIONS, MOST_HOOKS = 200, 2000

local function with_budget(work, ...)
  local hooks = 0
  debug.sethook(function()
    hooks = hooks + 1
    hostile.calm_collector_once_sprung()
    assert(hooks % MOST_HOOKS ~= 0, "out of budget")
  end, "", HOOK_INSTRUCTIONS)
  local results = table.pack(pcall(work, ...))
  debug.sethook()
  return results
end

local function is_public(name)
  return not (name:find "^opsh%.core" or name:find ":")
end

local function call_once(name, subject)
  local arguments = calls.arguments(name)
  local spoilt, is_plain = hostile.spoil(arguments)
  process.rewind_output(0)
  process.doing(("%s, with %s,"):format(name, spoilt))
  local results = with_budget(function()
    local _ <close> = not is_plain and hostile.set_trap(arguments) or nil
    return calls.make(name, subject, table.unpack(arguments, 1, arguments.n))
  end)
  if is_plain and is_public(name) and not results[1] and type(results[2]) == "string" then
    assert(not results[2]:find "^%[opsh[%w._]*%]:%d+: attempt", results[2])
  end
  hostile.keep(results)
end

local function run_round(seed, folder)
  assert(lfs.chdir(folder))
  require("opsh.cache").folder = lfs.currentdir
  math.randomseed(seed)
  local functions = calls.functions()
  local names = fields.sorted_keys(functions)
  while #names > 0 do
    local name = table.remove(names, math.random(#names))
    call_once(name, functions[name])
    -- A guarded call that stayed open for good would make every later kernel refuse.
    if guard.is_open() and math.random(4) == 1 then
      pcall(guard.finish)
    end
  end
  process.doing "reading earlier results"
  hostile.read_kept()
end

local function try(input, path)
  local worker <close> = process.spawn(function()
    run_round(math.tointeger(input), path:match "^(.*)/")
  end, CALL_SECONDS)
  repeat
    local handle, news = process.wait { worker }
  until handle and not news
  local ending = worker:ending()
  if ending.status ~= 0 then
    error(table.concat(endings.lines(ending, CALL_SECONDS), "\n") .. "\n" .. (ending.printed or ""), 0)
  end
end

return {
  seeds = { "0" },
  try = try,
  draw = function()
    return tostring(math.random(0))
  end,
}
