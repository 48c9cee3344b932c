-- Prints a line for each case, which becomes a row of its group's summary.
local report = {}

local MOST_SLOWDOWN_WHEN_BUSY = 2

local function duration(seconds)
  for _, unit in ipairs { { 1e-6, 1e9, "ns" }, { 1e-3, 1e6, "us" }, { 1, 1e3, "ms" }, { math.huge, 1, "s" } } do
    if seconds < unit[1] * 0.9995 then
      return ("%.3g %s"):format(seconds * unit[2], unit[3])
    end
  end
end

local function print_case(case, seconds, columns)
  if case.budget and seconds > case.budget then
    columns[#columns + 1] = "OVER " .. duration(case.budget)
  end
  print((("  %-52s %8s  %s"):format(case.name, duration(seconds), table.concat(columns, "  ")):gsub(" +$", "")))
end

local function fastest(times)
  local best
  for name, seconds in pairs(times) do
    best = (not best or seconds < times[best]) and name or best
  end
  return best, times[best]
end

function report.heading(group)
  print("\n" .. group.name)
end

function report.alone(case, seconds)
  print_case(case, seconds, {})
  return {}
end

function report.against_peers(case, seconds, reply)
  local peer, peer_seconds = fastest(reply.times)
  local ratio, columns = peer and peer_seconds / seconds, {}
  columns[1] = peer and ("%-24s %8s %7.2fx"):format(peer, duration(peer_seconds), ratio)
  columns[#columns + 1] = reply.limit and ("%5.2f of %s"):format(seconds / reply.limit, case.bytes and "copy" or "GEMM")
  columns[#columns + 1] = ratio and ratio < 1 and "SLOWER" or nil
  print_case(case, seconds, columns)
  for _, disagreement in ipairs(reply.disagreements) do
    print("    DISAGREES with " .. disagreement)
  end
  return { name = case.name, ratio = ratio, failed = #reply.disagreements > 0 }
end

function report.with_busy_core(case, seconds, one_thread)
  local slowdown = seconds / one_thread
  print_case({ name = case.name }, seconds, {
    ("%5.2f of %s on one thread"):format(slowdown, duration(one_thread)),
    slowdown > MOST_SLOWDOWN_WHEN_BUSY and "STALLS" or nil,
  })
  return {}
end

---@return boolean sound whether all results agreed; a missed goal is only printed, since it depends on the machine
function report.summary(group, rows)
  local log_sum, count, worst, sound = 0, 0, nil, true
  for _, row in ipairs(rows) do
    sound = sound and not row.failed
    if row.ratio then
      log_sum, count = log_sum + math.log(row.ratio), count + 1
      worst = (not worst or row.ratio < worst.ratio) and row or worst
    end
  end
  if worst then
    local mean = math.exp(log_sum / count)
    local goal = group.goal and (", goal %gx %s"):format(group.goal, mean >= group.goal and "met" or "MISSED") or ""
    print(("  geometric mean %.2fx%s; worst %.2fx (%s)"):format(mean, goal, worst.ratio, worst.name))
  end
  return sound
end

return report
