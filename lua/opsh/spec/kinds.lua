-- The kinds of case: what makes one well formed, beyond the fields that opsh/schema/cases.txt gives it.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local source = require "opsh.source"

---@class opsh.Kind
---@field validate? fun(case: opsh.Case)
---@field takes? fun(case: opsh.Case, kernel: opsh.Kernel): string? why the case would check nothing on a kernel
---@field needs_kernel? fun(case: opsh.Case): boolean by default it does
---@field is_fixed? boolean its inputs ignore --seed

---@type table<string, opsh.Kind>
local kinds = {}

---@param case opsh.Case
---@param format string
---@param ... any
local function refuse(case, format, ...)
  source.raise(case, '%s "%s": %s', case.kind, case.name, format:format(...))
end

---@param case opsh.Case
local function check_expect(case)
  if case.given.expect and not next(case.given.expect) then
    refuse(case, "an empty `expect` checks nothing; is a value in it nil?")
  end
  fields.check_keys(case.given.expect or {}, fields.names(case.operator.outputs), "output", case)
end

kinds.forward = {
  validate = check_expect,
  takes = function(case, kernel)
    local is_circular = kernel.name == "reference" and not next(case.given.expect or {})
    return is_circular and "without `expect`, the reference would be compared with itself" or nil
  end,
}

kinds.gradient = {
  validate = function(case)
    if not registry.gradient(case.operator) then
      refuse(case, "%s has no gradient", case.op)
    elseif case.given.wrt and #case.given.wrt == 0 then
      refuse(case, "an empty `wrt` checks nothing")
    end
    for _, name in ipairs(case.given.wrt or {}) do
      local valid = registry.differentiable(case.operator)
      fields.check_word(name, valid, "input with a gradient", case)
    end
  end,
  takes = function(case, kernel)
    -- Beside other kernels, a pass of the reference alone would hide that none of theirs has a gradient.
    if
      kernel == registry.REFERENCE
      and case.operator.rules
      and case.operator.rules.reference
      and not case.given.kernel
    then
      return registry.kernels(case.operator)[2] and "the reference's gradient is checked only if the case names it"
    end
    return not registry.gradient_kernel(case.operator, kernel)
        and ("%s_grad has no kernel named '%s'"):format(case.op, kernel.name)
      or nil
  end,
}

kinds.raises = {
  validate = function(case)
    local given = case.given
    if (given.inputs == nil) == (given.shapes == nil) then
      refuse(case, "it needs either `inputs` or `shapes`")
    elseif given.shapes and given.kernel then
      refuse(case, "with `shapes` no kernel runs, so `kernel` would be ignored")
    elseif not given.kind and (given.message or "") == "" and (given.pattern or "") == "" then
      refuse(case, "any error would pass, which checks nothing; give a `kind`, a `message` or a `pattern`")
    elseif given.kind then
      fields.check_word(given.kind, require("opsh.op.errors").KINDS, "error kind", case)
    end
  end,
  needs_kernel = function(case)
    return case.given.inputs ~= nil
  end,
}

kinds.infers = {
  validate = check_expect,
  needs_kernel = function()
    return false
  end,
}

kinds.golden = { is_fixed = true }

---@param case opsh.Case
local function check_sweep_sizes(case)
  for name, list in pairs(case.given.sizes or {}) do
    local is_valid = type(list) == "table" and #list > 0
    for _, size in ipairs(is_valid and list or {}) do
      is_valid = is_valid and math.type(size) ~= nil and math.tointeger(size) ~= nil and size >= 0
    end
    if not is_valid then
      refuse(case, "`sizes` lists whole numbers by name, such as { K = { 4096, 11008 } }; %s does not", name)
    end
  end
end

---Why a sweep's `attrs` and `sizes` leave it nothing to check on a kernel.
---@param case opsh.Case
---@param kernel opsh.Kernel
---@return string?
local function find_conflict(case, kernel)
  local domain, shapes, op = require "opsh.op.domain", require "opsh.op.shapes", case.operator
  local own, misfits = domain.of(op, kernel), {}
  for _, name in ipairs(fields.sorted_keys(case.given.attrs or {})) do
    if own.attrs[name] ~= nil then
      domain.match_attr(name, own.attrs[name], case.given.attrs[name], misfits)
    end
  end
  for _, name in ipairs(fields.sorted_keys(case.given.sizes or {})) do
    for _, size in ipairs(case.given.sizes[name]) do
      shapes.limit(name, own.sizes[name] or {}, math.tointeger(size), misfits)
    end
  end
  return misfits[1] and ("for kernel '%s', %s"):format(kernel.name, misfits[1].why)
end

kinds.sweep = {
  validate = function(case)
    local given = case.given
    if case.operator.forward then
      refuse(case, "sweep %s, which checks its gradient too", case.operator.forward.name)
    end
    if not case.operator.folder and not case.operator.rules.generate then
      refuse(case, "operator %s needs a `generate` function, or the `shapes` of all its inputs, to be swept", case.op)
    elseif given.dtypes and #given.dtypes == 0 then
      refuse(case, "an empty `dtypes` checks nothing")
    elseif given.largest and not (given.largest >= 1) then
      refuse(case, "`largest` must be at least 1, got %s", given.largest)
    elseif given.coverage and not (given.coverage > 0 and given.coverage <= 100) then
      refuse(case, "`coverage` is a percentage, above 0 and up to 100, got %s", given.coverage)
    end
    for _, dtype in ipairs(given.dtypes or {}) do
      fields.check_word(dtype, case.operator.dtypes, ("dtype of %s:"):format(case.op), case)
    end
    if given.attrs then
      require("opsh.op.domain").check_attrs(case.operator, given.attrs, ('sweep "%s":'):format(case.name))
    end
    check_sweep_sizes(case)
  end,
  takes = function(case, kernel)
    local against = case.given.against
    for _, dtype in ipairs(case.given.kernel and case.given.dtypes or {}) do
      if not require("opsh.op.kernel").takes_dtype(kernel, case.operator, dtype) then
        refuse(case, "%s is not among the dtypes of kernel '%s'", dtype, kernel.name)
      end
    end
    if against then
      fields.check_word(against, fields.names(registry.kernels(case.operator)), "kernel", case)
    end
    if kernel.name == "reference" then
      return "the reference would be compared with itself"
    elseif kernel.name == against then
      return "it would be compared with itself"
    end
    return find_conflict(case, kernel)
  end,
}

kinds.timing = {
  validate = function(case)
    local limit = case.given.limit
    if limit and not (limit > 0 and limit < math.huge) then
      refuse(case, "`limit` must be a positive ratio, such as 1.1, got %s", limit)
    end
  end,
  takes = function(case, kernel)
    local against = case.given.against
    if against then
      fields.check_word(against, fields.names(registry.kernels(case.operator)), "kernel", case)
    end
    return kernel.name == against and "it would be timed against itself" or nil
  end,
  is_fixed = true,
}

kinds.test = {
  -- A test that takes a parameter is run once for each kernel, and given its name.
  needs_kernel = function(case)
    return case.given.kernel ~= nil or debug.getinfo(case.given[1], "u").nparams > 0
  end,
}

return kinds
