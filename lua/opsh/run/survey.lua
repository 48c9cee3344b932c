-- Learns what the specs declare, by having each loaded in a process of its own.
--
-- Specs load side by side, each on the guess that no unfinished one before it is a library. They are accepted in
-- order, and a library sends all after it back to the start. So what is found does not depend on --jobs.

local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local file = require "opsh.file"
local host = require "opsh.run.host"
local load = require "opsh.spec.load"
local problem = require "opsh.problem"
local workers = require "opsh.sandbox.worker"

---Each takes memory and files. The specs beyond these are loaded again when their turn comes.
local MOST_WAITING_HOSTS = 32

---A spec as the supervisor knows it.
---@class opsh.Spec: opsh.Description
---@field path? string
---@field order? opsh.Order that loads it
---@field loaded? opsh.LoadedSpec in place of an order, for a case that is typed at the prompt
---@field host? opsh.Worker its process, while there is one
---@field environment table<string, string> what it read while it loaded
---@field printed? string meanwhile
---@field problem? string why it did not load
---@field is_library? boolean

---@class opsh.SpecSurvey
---@field settings opsh.Options
---@field files opsh.SpecFile[]
---@field libraries opsh.SpecFile[]
---@field specs opsh.Spec[] one for each file that has been started
---@field accepted integer how many of them are final
---@field cases opsh.CaseOutline[] theirs
local Survey = {}
Survey.__index = Survey

---@param spec opsh.Spec
local function dismiss(spec)
  if spec.host then
    spec.host:close()
    spec.host = nil
  end
end

function Survey:__close()
  for _, spec in ipairs(self.specs) do
    dismiss(spec)
  end
end

---@param spec opsh.Spec
function Survey:start(spec)
  spec.environment = {}
  spec.host = host.start(fields.merge(spec.order, { role = "describe" }), self.settings)
end

function Survey:start_next()
  local next_file = self.files[#self.specs + 1]
  local files = table.move({ next_file }, 1, 1, #self.libraries + 1, { table.unpack(self.libraries) })
  local order = { files = files, home = file.current_folder(), command = { table.unpack(self.settings.arguments, 0) } }
  table.insert(self.specs, { path = next_file.path, order = order })
  self:start(self.specs[#self.specs])
end

---@param spec opsh.Spec
---@param ending opsh.Ending
local function explain_ending(spec, ending)
  ending.activity = "it"
  local lines = table.concat(endings.lines(ending, workers.time_limit), "\n  ")
  spec.problem, spec.printed = ("%s did not load: %s"):format(spec.path, lines), ending.printed
end

---@param spec opsh.Spec
---@param messages table[]
function Survey:hear(spec, messages)
  for _, message in ipairs(messages) do
    local note = message.note
    if note and note.kind == "needs" and not spec.order.is_sanitized then
      dismiss(spec)
      spec.order.is_sanitized = true
      return self:start(spec)
    elseif note and note.kind == "read" then
      spec.environment[note.key] = note.value
    elseif not note then
      spec.problem, spec.printed = message.problem, message.printed
      for name, value in pairs(message.description or {}) do
        spec[name] = value
      end
      spec.order.never_forks = spec.loses_memory
      return
    end
  end
end

---@return opsh.Worker[] hosts of the specs that are still loading
---@return table<opsh.Worker, opsh.Spec>
function Survey:loading()
  local hosts, spec_of = {}, {}
  for i = self.accepted + 1, #self.specs do
    local spec = self.specs[i]
    if not (spec.cases or spec.problem) then
      hosts[#hosts + 1], spec_of[spec.host] = spec.host, spec
    end
  end
  return hosts, spec_of
end

function Survey:await_news()
  local hosts, spec_of = self:loading()
  local worker, messages = workers.wait(hosts)
  local spec = spec_of[worker]
  if messages then
    self:hear(spec, messages)
  else
    explain_ending(spec, worker.handle:ending())
  end
  local is_beyond = (fields.index_of(self.specs, spec) or 0) > MOST_WAITING_HOSTS
  if spec.problem or spec.cases and (#spec.cases == 0 or not spec.can_fork or is_beyond) then
    dismiss(spec)
  end
end

---A file that is named itself and holds no case is a library: the specs after it see its kernels and operators.
---@param spec opsh.Spec
---@param show fun(printed: string)
function Survey:accept(spec, show)
  self.accepted = self.accepted + 1
  show(spec.printed or "")
  if spec.problem then
    problem.raise("%s", spec.problem)
  end
  for _, case in ipairs(spec.cases) do
    case.spec = spec
    table.insert(self.cases, case)
  end
  spec.is_library = #spec.cases == 0 and self.files[self.accepted].is_named
  if spec.is_library then
    table.insert(self.libraries, self.files[self.accepted])
    while #self.specs > self.accepted do
      dismiss(table.remove(self.specs))
    end
  end
end

---@param cases opsh.CaseOutline[]
local function check_unique(cases)
  local by_id = {}
  for _, case in ipairs(cases) do
    local first = by_id[case.id]
    if first then
      local message = '%s:%d: the id "%s" is repeated; it was first declared at %s:%d'
      problem.raise(message, case.file, case.line, case.id, first.file, first.line)
    end
    by_id[case.id] = case
  end
end

---Only the specs after a library see its kernels, unless they load it themselves.
---@param specs opsh.Spec[]
local function refuse_late_library(specs)
  local is_seen = {}
  for _, spec in ipairs(specs) do
    for _, kernel in ipairs(#spec.cases > 0 and spec.kernels or {}) do
      is_seen[kernel.origin] = true
    end
  end
  for _, kernel in ipairs(specs[#specs].is_library and specs[#specs].kernels or {}) do
    if not is_seen[kernel.origin] and not kernel.is_excused then
      local message = "%s: no case would run its kernels: name a library before the specs that are to check it"
      problem.raise(message, kernel.file)
    end
  end
end

---@param show fun(printed: string) is given what each spec printed while it loaded, in their order
function Survey:load_all(show)
  while self.accepted < #self.files do
    while #self.specs < #self.files and #self:loading() < self.settings.jobs do
      self:start_next()
    end
    local first = self.specs[self.accepted + 1]
    if first.cases or first.problem then
      self:accept(first, show)
    else
      self:await_news()
    end
  end
  check_unique(self.cases)
  if #self.cases > 0 then
    refuse_late_library(self.specs)
  end
end

local survey = { dismiss = dismiss }

---@param paths string[] specs and folders
---@param settings opsh.Options
---@return opsh.SpecSurvey survey to be closed
function survey.new(paths, settings)
  local new = { settings = settings, files = load.read(paths), libraries = {}, specs = {}, accepted = 0, cases = {} }
  return setmetatable(new, Survey)
end

return survey
