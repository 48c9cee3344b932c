-- Layouts that use the strides and aliases of a contract, alone and together.
--
-- Two slots in one memory have one set of strides, which both must allow. A stride of 0 is used wherever an input
-- that allows it happens to be constant along an axis; contract/variants.lua makes such inputs.

local buffers = require "opsh.op.buffers"
local check = require "opsh.core.check"
local core = require "opsh.core.strided"
local fields = require "opsh.fields"
local storage = require "opsh.contract.storage"
local strides = require "opsh.contract.strides"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local freedoms = {}

---A buffer that may be strided.
---@class opsh.Stridable
---@field name string
---@field shape integer[]
---@field styles opsh.StrideStyle[]
---@field unit? integer
---@field repeats integer[] the axes, from 1, that may have stride 0

---@alias opsh.Aliases table<string, string>

local NAN, HIGH = 0xff, 0x7b
local MIXTURES = 3
local BRIEF_KINDS = { "padded", "stepped", "permuted" }
local HUGE_ELEMENTS = 1 << 22
---So many of the first input's values join the seed, so that calls of one shape meet different layouts.
local SEED_ELEMENTS = 8

---@param a opsh.Tensor
---@param b opsh.Tensor
---@return boolean
local function is_alike(a, b)
  return a:dtype() == b:dtype() and (check.same_layout(a, b))
end

---An output that updates an input is always the same buffer, so either may speak for both.
---@param output opsh.Buffer
---@param input opsh.Buffer
---@return string? the strides that their one memory may have
local function shared_kind(output, input)
  if output.strides and input.strides then
    return output.strides == input.strides and output.strides or "rows"
  end
  return output.updates and (output.strides or input.strides)
end

---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@param name string
---@param partner? string the input in its memory
---@return opsh.Stridable?
local function stridable(kernel, slots, name, partner)
  local buffer, leaf = buffers.of(kernel, name), slots.inputs[name] or slots.outputs[name]
  local kind = buffer.strides
  if partner then
    kind = is_alike(leaf, slots.inputs[partner]) and shared_kind(buffer, buffers.of(kernel, partner)) or nil
  end
  local styles = kind and leaf:numel() > 0 and strides.styles(kind, leaf:rank()) or {}
  local repeats = {}
  for axis = 1, styles[1] and kind == "any" and slots.inputs[name] and leaf:rank() or 0 do
    if core.repeats(leaf, axis - 1) then
      table.insert(repeats, axis)
    end
  end
  local unit = buffer.format and storage.format(buffer.format).bytes
  return styles[1] and { name = name, shape = leaf:shape(), styles = styles, unit = unit, repeats = repeats }
end

---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@param aliases opsh.Aliases
---@return opsh.Stridable[]
local function stridables(kernel, slots, aliases)
  local list, is_shared = {}, {}
  for _, name in ipairs(slots.output_names) do
    local partner = aliases[name] or slots.updates[name]
    if partner then
      is_shared[partner] = true
    end
    list[#list + 1] = stridable(kernel, slots, name, partner)
  end
  for _, name in ipairs(slots.input_names) do
    if not is_shared[name] then
      list[#list + 1] = stridable(kernel, slots, name)
    end
  end
  return list
end

---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@return { output: string, input: string }[] the aliases that this call's shapes allow
local function alias_pairs(kernel, slots)
  local list = {}
  for _, output in ipairs(slots.output_names) do
    for _, input in ipairs(buffers.of(kernel, output).aliases or {}) do
      if slots.inputs[input] and is_alike(slots.inputs[input], slots.outputs[output]) then
        table.insert(list, { output = output, input = input })
      end
    end
  end
  return list
end

---As many aliases at once as can be, from a drawn one on.
---@param allowed { output: string, input: string }[]
---@param first integer
---@return opsh.Aliases
local function most_aliases(allowed, first)
  local aliases, is_taken = {}, {}
  for i = first, first + #allowed - 1 do
    local pair = allowed[i % #allowed + 1]
    if not aliases[pair.output] and not is_taken[pair.input] then
      aliases[pair.output], is_taken[pair.input] = pair.input, true
    end
  end
  return aliases
end

---@param list any[]
---@param random opsh.Random
---@return any
local function choose(list, random)
  return list[random:int(1, #list)]
end

---@param buffer opsh.Stridable
---@param style opsh.StrideStyle
---@param random opsh.Random
---@return opsh.Layout
local function alone(buffer, style, random)
  local list = strides.of(buffer.shape, style.arrange(#buffer.shape, random), buffer.unit)
  return { placement = style.placement, poison = style.poison, strides = { [buffer.name] = list } }
end

---Buffers of one shape get the same strides, as a fast path for matching layouts wants.
---@param all opsh.Stridable[]
---@param style opsh.StrideStyle
---@param aliases? opsh.Aliases
---@return opsh.Layout
local function matching(all, style, aliases)
  local layout = { placement = style.placement, poison = style.poison, aliases = aliases, strides = {} }
  for _, buffer in ipairs(all) do
    for _, allowed in ipairs(buffer.styles) do
      if allowed == style then
        local random = tensors.random(table.concat(buffer.shape, " "))
        layout.strides[buffer.name] = alone(buffer, style, random).strides[buffer.name]
      end
    end
  end
  return layout
end

---Each buffer gets a style of its own.
---@param all opsh.Stridable[]
---@param random opsh.Random
---@param aliases opsh.Aliases
---@param dense_share number of the buffers that stay dense
---@return opsh.Layout
local function mixed(all, random, aliases, dense_share)
  local layout = { placement = "end", poison = choose({ NAN, HIGH }, random), aliases = aliases, strides = {} }
  for _, buffer in ipairs(all) do
    local arrangement = choose(buffer.styles, random).arrange(#buffer.shape, random)
    local is_dense = random:uniform() < dense_share
    if not is_dense and buffer.repeats[1] and random:int(0, 1) == 1 then
      layout.strides[buffer.name] = strides.repeating(buffer.shape, buffer.repeats, arrangement)
    elseif not is_dense then
      layout.strides[buffer.name] = strides.of(buffer.shape, arrangement, buffer.unit)
    end
  end
  return layout
end

---Stride 0 on all the axes of a buffer that allow it, and in all buffers at once; for a cheap call, on each axis too.
---@param list opsh.Layout[] added to
---@param all opsh.Stridable[]
---@param effort string
local function add_repeating(list, all, effort)
  local together = {}
  local function add(buffer, axes)
    local repeating = strides.repeating(buffer.shape, axes)
    table.insert(list, { placement = "end", poison = NAN, strides = { [buffer.name] = repeating } })
    return repeating
  end
  for _, buffer in ipairs(all) do
    local long = {}
    for _, axis in ipairs(buffer.repeats) do
      if effort == "all" then
        add(buffer, { axis })
      end
      if buffer.shape[axis] > 1 then
        table.insert(long, axis)
      end
    end
    if long[1] and #long < #buffer.repeats then
      add(buffer, long)
    end
    if long[1] or (effort == "all" and buffer.repeats[1]) then
      together[buffer.name] = add(buffer, buffer.repeats)
    end
  end
  table.insert(list, { placement = "end", poison = NAN, strides = together })
end

---@param all opsh.Stridable[]
---@return opsh.StrideStyle[] those that any of them allows
local function all_styles(all)
  local styles, seen = {}, {}
  for _, buffer in ipairs(all) do
    for _, style in ipairs(buffer.styles) do
      if not seen[style] then
        seen[style] = true
        table.insert(styles, style)
      end
    end
  end
  return styles
end

---@param slots opsh.Slots
---@param has_values boolean
---@return string
local function seed_of(slots, has_values)
  local parts = {}
  for i, name in ipairs(slots.input_names) do
    parts[i] = values.describe(slots.inputs[name])
  end
  local flat = slots.inputs[slots.input_names[1]]:reshape(-1)
  local sample = has_values and check.digest(flat:slice(0, 0, math.min(flat:numel(), SEED_ELEMENTS))) or ""
  return table.concat(parts) .. sample
end

---@class opsh.Freedoms
---@field separate opsh.Stridable[] when no output is aliased
---@field pairs { output: string, input: string }[]
---@field given fun(aliases: opsh.Aliases): opsh.Stridable[]

---@param list opsh.Layout[] added to
---@param free opsh.Freedoms
---@param random opsh.Random
---@param tried fun(styles: opsh.StrideStyle[]): opsh.StrideStyle[]
local function add_systematic(list, free, random, tried)
  for _, pair in ipairs(free.pairs) do
    table.insert(list, { placement = "start", poison = NAN, aliases = { [pair.output] = pair.input } })
  end
  for _, buffer in ipairs(free.separate) do
    for _, style in ipairs(tried(buffer.styles)) do
      table.insert(list, alone(buffer, style, random))
    end
  end
  for _, style in ipairs(tried(all_styles(free.separate))) do
    table.insert(list, matching(free.separate, style))
  end
  for first, pair in ipairs(free.pairs) do
    local aliases = { [pair.output] = pair.input }
    local all = free.given(aliases)
    table.insert(list, { placement = "misaligned", poison = HIGH, aliases = most_aliases(free.pairs, first - 1) })
    for _, style in ipairs(tried(all_styles(all))) do
      table.insert(list, matching(all, style, aliases))
    end
    table.insert(list, mixed(all, random, aliases, 1 / 2))
  end
end

---@param styles opsh.StrideStyle[]
---@param kind string
---@return opsh.StrideStyle[]
local function of_kind(styles, kind)
  local found = {}
  for _, style in ipairs(styles) do
    if style.kind == kind then
      table.insert(found, style)
    end
  end
  return found
end

---Every buffer strided in one kind of way, if it allows that, and otherwise padded.
---@param all opsh.Stridable[]
---@param kind string
---@param random opsh.Random
---@return opsh.Layout
local function all_of_kind(all, kind, random)
  local narrowed = {}
  for i, buffer in ipairs(all) do
    local styles = of_kind(buffer.styles, kind)
    narrowed[i] = fields.merge(buffer, { styles = styles[1] and styles or buffer.styles, repeats = {} })
  end
  return mixed(narrowed, random, {}, 0)
end

---A few calls: in place; one buffer strided; all of them, for each kind of stride; and alike, in place.
---@param list opsh.Layout[] added to
---@param free opsh.Freedoms
---@param random opsh.Random
---@param is_huge boolean one kind of stride must do
local function add_brief(list, free, random, is_huge)
  local aliases, kinds = most_aliases(free.pairs, random:int(0, #free.pairs)), {}
  table.insert(list, { placement = "end", poison = HIGH, aliases = aliases })
  if free.separate[2] and not is_huge then
    local buffer = choose(free.separate, random)
    table.insert(list, alone(buffer, choose(buffer.styles, random), random))
  end
  for _, kind in ipairs(BRIEF_KINDS) do
    if of_kind(all_styles(free.separate), kind)[1] then
      table.insert(kinds, kind)
    end
  end
  for _, kind in ipairs(is_huge and { kinds[1] and choose(kinds, random) } or kinds) do
    table.insert(list, all_of_kind(free.separate, kind, random))
  end
  local together = free.given(aliases)
  if together[1] and (free.separate[2] or free.pairs[1]) then
    table.insert(list, matching(together, all_styles(together)[1], aliases))
  end
end

---@param free opsh.Freedoms
---@param random opsh.Random
---@return opsh.Layout[] strides of 0 alone, and then beside the other freedoms
local function repeating_only(free, random)
  local list, aliases = {}, most_aliases(free.pairs, random:int(0, #free.pairs))
  add_repeating(list, free.separate, "some")
  local together = free.given(aliases)
  local layout = mixed(together, random, aliases, 1 / 4)
  for _, buffer in ipairs(together) do
    if buffer.repeats[1] then
      local arrangement = choose(buffer.styles, random).arrange(#buffer.shape, random)
      layout.strides[buffer.name] = strides.repeating(buffer.shape, buffer.repeats, arrangement)
    end
  end
  table.insert(list, layout)
  return list
end

---Fewer freedoms come first, so that the first layout to fail has little to spare. Some may use none, or repeat.
---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@param effort "all"|"some"|"brief"|"repeats" the last is for a call that was made for its strides of 0
---@return opsh.Layout[]
function freedoms.layouts(kernel, slots, effort)
  local function given(aliases)
    return stridables(kernel, slots, aliases)
  end
  local list, free = {}, { separate = given {}, pairs = alias_pairs(kernel, slots), given = given }
  if not (free.separate[1] or free.pairs[1]) then
    return list
  end
  local random = tensors.random(seed_of(slots, effort ~= "all"))
  if effort == "repeats" then
    return repeating_only(free, random)
  end
  if effort ~= "brief" then
    add_systematic(list, free, random, function(styles)
      return effort == "all" and styles or { styles[1] and choose(styles, random) }
    end)
  end
  add_repeating(list, free.separate, effort)
  for _ = 1, effort == "all" and free.separate[2] and MIXTURES or 0 do
    table.insert(list, mixed(free.separate, random, {}, 1 / 4))
  end
  local is_huge = values.count_elements(slots.inputs) + values.count_elements(slots.outputs) > HUGE_ELEMENTS
  add_brief(list, free, tensors.random(seed_of(slots, true) .. " brief"), is_huge)
  return list
end

return freedoms
