-- Sound calls, from which spoilt ones are made. A function that is not listed gets arguments at random.

local declare = require "opsh.spec.declare"
local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local native_calls = require "api.native_calls"
local oracle_calls = require "api.oracle_calls"
local plausible = require "api.plausible"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local sqlite = require "opsh.core.sqlite"
local surface = require "api.surface"
local tensors = require "opsh.core.tensor"
local zip = require "opsh.core.zip"

local calls = {}

local choose, random = plausible.choose, math.random
local any, dtype, integer, shape = plausible.tensor, plausible.dtype, plausible.integer, plausible.shape

local function reals(...)
  return randn { ... }
end

local function floats(sizes)
  return any(sizes, choose { "float32", "float64" })
end

local function twice(t)
  return t.X * 2
end

local function definition()
  return {
    inputs = { "X", { "Index", dtype = "int64", optional = true } },
    outputs = { { "Out", lod = "X" } },
    attrs = { axes = { type = "ints", default = { 0 } }, scale = { type = "float", default = 1 } },
    dtypes = { "float32", "float64" },
    infer = function(shapes)
      return shapes.X
    end,
    reference = twice,
    grad = { needs = { "X" }, wrt = { "X" } },
    generate = function(g)
      return { X = g:tensor { g:size { max = 4 } } }
    end,
  }
end

-- Inputs and attributes by name, for a built-in operator or one made from `definition`.
local function request(name)
  local n, m = random(0, 5), random(5)
  local square, rows = floats { n, m, m }, floats { n, m }
  square = random(2) == 1 and square or square + eye(m, square:dtype()) * 9
  if name:find "^inverse" then
    return name == "inverse" and { Input = square } or { Output = square, dOutput = square:copy() }, {}
  elseif name:find "^reverse" then
    return { [name == "reverse" and "X" or "dOut"] = random(4) == 1 and plausible.array() or any() }, { axis = { 0 } }
  elseif name == "squared_l2_distance" then
    return { X = rows, Y = rows:copy() }, {}
  elseif name == "squared_l2_distance_grad" then
    return { X = rows, Y = rows:copy(), sub_result = rows:copy(), dOut = any({ n, 1 }, rows:dtype()) }, {}
  elseif name == "edit_distance" and random(3) == 1 then
    return { Hyps = tokens { "kitten", "" }, Refs = tokens { "sitting", "a" } }, { normalized = true }
  elseif name == "edit_distance" then
    local ids, lengths = any({ n, m }, "int64"), randint(0, m + 1, { n })
    return { Hyps = ids, Refs = ids:copy(), HypsLength = lengths, RefsLength = lengths:copy() }, {}
  elseif ops[name].folder then
    return { X = rows, Y = any({ m }, rows:dtype()) }, { axis = -1 }
  end
  return { X = rows, dOut = name == "twice_grad" and rows or nil }, { axes = { 1 } }
end

local function builtin()
  return ops[choose { "inverse", "inverse_grad", "reverse", "squared_l2_distance", "edit_distance", "less_than" }]
end

local function kernel_name()
  return choose { "tuned", "reference" }
end

local function planned()
  local op = builtin()
  local inputs, attrs = request(op.name)
  local _, call = pcall(op.plan, op, inputs, attrs)
  return op.handle, kernel_name(), op.name == "inverse" and inputs.Input or inputs, attrs, call.outputs
end

local function model()
  return { base = reals(3), bound = reals(3), noise = reals(3), rounding = 1e-16, sum_unit = 1e-16 }
end

local function comparison()
  local got = any()
  local rule = { rule = choose { "bits", "exact", "within" }, bound = reals(got:numel()), rtol = 0.1, atol = 0 }
  return got, any(got:shape(), random(2) == 1 and got:dtype() or nil), rule
end

-- stylua: ignore
local OBJECTS = {
  tensor = any,
  array = plausible.array,
  random = function() return tensors.random(1) end,
  operator = builtin,
  error = function() return select(2, pcall(ops.inverse)) end,
  draw = function()
    local recipe = { dtype = dtype(), draws = {}, seed = "seed", style = random(33) }
    local setting = { op = builtin(), fixed = { shapes = {}, attrs = {} }, most_elements = 1 << 20 }
    return require("opsh.search.draw").new(recipe, setting)
  end,
  library = native_calls.library,
  connection = function() return sqlite.open(":memory:", true) end,
  statement = function() return sqlite.open(":memory:", true):prepare "select ? as a, 'b' union select 1, 2.5" end,
  archive = function() local archive = zip.open "sound.npz" archive:select(1) return archive end,
  worker = function() return process.spawn(os.time, 1) end,
}

-- A method's arguments follow its object, which it is given.
-- stylua: ignore
local ARGUMENTS = {
  tensor = function() return { { 1, 2 }, { 3, 4 } }, dtype() end,
  construct = function() return nil, { { 1, 2 }, { 3, 4 } }, dtype() end,
  ["zeros ones empty rand randn bits byte_count"] = function() return shape(), dtype() end,
  full = function() return shape(), 1, dtype() end,
  ["eye arange permutation"] = function() return random(0, 5), dtype() end,
  ["randint int"] = function() return 0, 2, shape(), dtype() end,
  tokens = function() return { "kitten", "", "\u{e9}" } end,
  ["array concat"] = function() local sizes = shape() return { any(sizes), any(sizes) }, integer() end,
  where = function() local sizes = shape() return any(sizes), any(sizes), any(sizes) end,
  from_bytes = function() return ("\1"):rep(48), dtype(), { 2, 3 }, 0 end,
  from_varints = function() return "\1\255\1", dtype(), dtype() end,
  ["rounded to"] = function(t) return t and dtype() or any(), dtype() end,
  ["element_text digest swap_bytes normalize_bools poison heatmap"] = function() return any(), integer() end,
  ["opsh.tensor.save"] = function() return choose { "a.npz", "a.safetensors" }, { a = any(), b = any() } end,
  ["opsh.tensor.load opsh.tensor.list opsh.core.zip.open"] = function() return "sound.npz" end,
  ["tensor:get"] = function(t) return table.unpack(zeros(t:rank()):totable()) end,
  ["tensor:set"] = function(t) return table.unpack(zeros(t:rank() + 1):totable()) end,
  ["abs sign floor ceil round trunc sqrt exp expm1 log log1p tanh erf sin cos isnan isfinite"] = function() end,
  ["array:get select read progress is_terminal"] = function() return random(0, 2) end,
  forbid_exit = function() return nil, 1 end,
  ["worker:tell"] = function() return "bytes", 2 end,
  ["opsh.core.codec.encode"] = function() return { 1, "a", { b = 0.5, any() } }, tostring end,
  ["opsh.core.codec.decode"] = function() return require("opsh.sandbox.codec").encode { 1, "a", { any() } }, type end,
  pass_strings = function() return ("<s8s8"):pack("one", ""), 3 end,
  ["opsh.core.strided.wrap"] = function() return reals(4), {} end,
  merge = function() return { 1, a = 2 }, nil, { a = 3 } end,
  ["opsh.core.stretch.tensor"] = function() return reals(2, 3 * 512), reals(2, 512), 1, random(3) end,
  with_lengths = function(t) return { { 0, 2 }, { 0, t:shape()[1] } } end,
  swap_random = OBJECTS.random,
  round_toward = function() return choose { "nearest", "up", "down" } end,
  isa = function() return choose { "baseline", "avx2" } end,
  ["opsh.core.timing.load"] = function() return "cache" end,
  ["reshape broadcast_to"] = function(t) return choose { { -1 }, { 1, table.unpack(t:shape()) }, shape() } end,
  with_offsets = function(t) return { { 0, 2 }, { 0, 0, t:shape()[1] } } end,
  ["transpose slice clamp"] = function() return integer(), random(0, 1), random(0, 2) end,
  ["sum mean max min any all argmax argmin cumsum tensor:size"] = function() return random(-1, 1), random(2) == 1 end,
  permute = function(t) return tensors.random(random(9)):permutation(t:rank()):totable() end,
  take = function() return integer(), choose { { 0, 0 }, any(shape(), "int64") } end,
  ["view dtype_info"] = dtype,
  ["flip tensor:stride ptr sort"] = function() return random(-1, 1), random(2) == 1 end,
  pad = function(t) local rank = t:rank() return randint(-1, 3, rank):totable(), randint(-1, 3, rank):totable(), 1 end,
  unfold = function() return random(-1, 1), random(3), random(2), random(2) end,
  fold = function(t) return 0, (t:shape()[1] or 1) + (t:shape()[t:rank()] or 1) - 1, 1, 1 end,
  ["tensor:gather scatter_add"] = function(t) return random(-1, 1), zeros(t:shape(), "int64"), t:copy() end,
  index_add = function(t) return 0, zeros({ t:shape()[1] or 1 }, "int64"), t:copy() end,
  ["__idiv __mod __band __bor __bxor __shl __shr"] = function(t) return any(t:shape(), t:dtype()) end,
  ["opsh.core.strided.gather scatter"] = function() return reals(12), { 4, 1 }, reals(3, 3) end,
  repeats = function() return any(), integer() end,
  floats = function() return reals(5), dtype(), 1 end,
  scratch = function() return shape(), dtype(), 64 end,
  format = function() return "pairs", { block = 2, bytes = 2, decode = function(blocks) return blocks end } end,
  matmul = function(t) return any { t:shape()[t:rank()] or 1, 2 } end,
  ["assign maximum minimum lt le gt ge eq ne __add __sub __mul __div __pow"] = function(t) return any(t:shape()) end,
  ["tally shares same_bits same_layout"] = comparison,
  ["allclose diff"] = function() local a, b = comparison() return a, b, { rtol = 0.1, atol = 0 } end,
  ulps = function() return 1.5, 2, "float16" end,
  jitter = function() return reals(3), 0.1, 1, true end,
  differences = function() return model(), 0.1, 1, true, { reals(3), reals(3), reals(3), reals(3) } end,
  weigh = function() return reals(5), reals(5), reals(5) end,
  screen = function()
    return model(), {
      largest_weight = 1, scale = 1, steps = reals(2), moved = reals(24), weights = reals(3), claimed = reals(2),
      allowance = reals(2), jacobian = reals(6),
    }
  end,
  begin = function() return choose { "start", "end", "misaligned" }, 255, 64, integer() end,
  ["opsh.core.guard.input opsh.core.guard.output"] = function() return "X", any(), true end,
  ["opsh.core.file.write"] = function() return "a.bin", { "text", any() } end,
  ["opsh.core.file.fill"] = function() return io.open "sound.npz", any() end,
  ["opsh.core.zip.checksum"] = function() return { "text", any() } end,
  ["archive:fill"] = function() return any() end,
  ["statement:run"] = plausible.word,
  ["opsh.core.sqlite.open"] = function() return "a.db", true end,
  spawn = function() return os.time, 1 end,
  wait = function() return { OBJECTS.worker() } end,
  ["call record opsh.core.timing.lua timeit"] = function() return plausible.shape, 2 end,
  place = function() return any(), 64, random(2) == 1 end,
  ["opsh.core.op.run builtin"] = planned,
  ["opsh.core.op.plan opsh.core.op.infer"] = function() local op = builtin() return op.handle, request(op.name) end,
  ["operator:plan operator:infer operator:__call"] = function(op) return request(op.name) end,
  caller = function() return ops.twice.handle, twice end,
  vary = function() return ops.inverse.handle, kernel_name(), { eye(2) }, {}, "Input", reals(4, 2), "Output" end,
  define = function()
    local attrs = { { name = "a", type = "ints" } }
    return { name = "f", dtypes = { "bool" }, inputs = { { name = "X" } }, outputs = { { name = "Y" } }, attrs = attrs }
  end,
  ["draw:size"] = function() return { min = 1, max = 9 } end,
  ["draw:tensor"] = function() return shape(), { min = 0, max = 9, special = true, dtype = dtype() } end,
  ["draw:shape"] = function() return "X", { min_rank = 1, max_rank = 3, min = 1, max = 9 } end,
  ["draw:rank draw:has"] = function() return "X", 1, 3 end,
  ["draw:broadcast"] = function() return "X", shape(), 0 end,
  ["draw:attr"] = function() return "axis", { { 0 }, { 1 } } end,
  ["draw:choose"] = function() return shape() end,
  fail = function() return "InvalidArgument", "no" end,
  gradcheck = function() return "inverse", { Input = eye(2) }, { wrt = { "Input" }, tolerance = { rtol = 0.1 } } end,
  operator = function() return "declared", definition() end,
  kernel = function()
    return "twice", {
      name = "k", run = twice, supports = twice, dtypes = { "float64" }, alignment = 8, compute = "float32",
      rounds = { X = "bfloat16" }, normwise = true, tolerance = { ulps = 2, Out = { nmse = 0.1 } },
      shapes = { X = { "M", "N" } }, sizes = { N = { multiple = 2 } }, values = { X = { max = 9 } },
      attrs = { scale = 1 }, buffers = { X = { strides = "rows" }, Out = { strides = "rows", aliases = "X" } },
    }
  end,
  forward = function()
    return "a", { inputs = { X = reals(2) }, expect = { Out = { 1, 2 } }, tolerance = { atol = 9 } }
  end,
  gradient = function() return "a", { inputs = { X = reals(2) }, wrt = { "X" }, kernel = { "mine" } } end,
  raises = function() return "a", { inputs = { X = any() }, kind = "Unimplemented", message = "a", pattern = "." } end,
  infers = function() return "a", { shapes = { X = { -1, 2 } }, expect = { Out = { -1, 2 } } } end,
  golden = function() return "a", { inputs = function() return { X = reals(2) } end, attrs = { scale = 2 } } end,
  sweep = function() return "a", { dtypes = { "float64" }, largest = 2 } end,
  timing = function() return "a", { inputs = { X = reals(2) }, against = "reference", limit = 2 } end,
  test = function() return "a", { os.clock, kernel = "mine" } end,
}

local arguments_by_name = {}
for names, arguments in pairs(fields.merge(ARGUMENTS, native_calls.ARGUMENTS, oracle_calls.ARGUMENTS)) do
  for name in names:gmatch "%S+" do
    arguments_by_name[name] = arguments
  end
end

local function random_arguments()
  return table.unpack({ plausible.value(), plausible.value(), plausible.value() }, 1, random(0, 3))
end

local function operator_arguments(how, name)
  local inputs, attrs = request(name)
  for _, slot in ipairs(how == "infer" and ops[name].inputs or {}) do
    inputs[slot.name] = tensors.is_tensor(inputs[slot.name]) and inputs[slot.name]:shape() or nil
  end
  attrs.kernel = how == "ops" and choose(registry.kernels(ops[name])).name or nil
  attrs.outputs = how == "ops" and random(3) == 1 and { ops[name].outputs[1].name } or nil
  return inputs, attrs
end

local function format_argument(format, how)
  local rows, blocks = random(0, 2), random(0, 2)
  return how == "round" and floats { rows, blocks * format.block } or any({ rows, blocks * format.bytes }, "uint8")
end

function calls.arguments(name)
  name = name:gsub("^traced ", "")
  local owner, last = name:match "^(.*)[.:](.*)$"
  local arguments = arguments_by_name[name] or arguments_by_name[last] or random_arguments
  if owner == "ops" or owner == "infer" then
    return table.pack(operator_arguments(owner, last))
  elseif owner == "stock" then
    return table.pack(oracle_calls.stock_arguments(last))
  elseif owner:find "^formats%." then
    return table.pack(format_argument(formats[owner:match "[^.]*$"], last))
  elseif OBJECTS[owner] then
    local object = OBJECTS[owner]()
    return table.pack(object, arguments(object))
  end
  return table.pack(arguments())
end

local function run_case(word, name, body)
  local cases = {}
  declare.collect {
    seed = 0,
    subject = "twice",
    add = function(case)
      cases[1] = case
    end,
  }
  word(name)(body)
  local case = cases[1]
  declare.resolve_kernels(case)
  local unit = { case = case, kernel = case.kernels and choose(case.kernels), part = 1, parts = 1 }
  return case.kind ~= "timing" and require("opsh.cases." .. case.kind).run(unit, { given = {}, db = "a.db" })
end

local function run_loop(make, ...)
  local loop = make(...)
  collectgarbage()
  return loop(2)
end

local function run_guarded(place, ...)
  pcall(guard.begin, choose { "start", "end", "misaligned" }, 1)
  local _, view = pcall(place, ...)
  pcall(place, ...)
  return view, random(2) == 1 and guard.finish()
end

-- What a function returns or declares is put to use.
local USES = {
  ["opsh.operator"] = function(declare_operator, name, body)
    local op = declare_operator(name)(body)
    return op(reals(2, 2)), op:infer { X = { -1 } }, help(op)
  end,
  ["opsh.kernel"] = function(declare_kernel, name, body)
    declare_kernel(name)(body)
    return ops.twice(reals(2, 2), { kernel = "k" })
  end,
  ["opsh.core.op.caller"] = function(caller, ...)
    return caller(...)(nil, request "twice")
  end,
  ["opsh.format"] = function(declare_format, name, body)
    return declare_format(name)(body).decode(any({ 3, 4 }, "uint8"))
  end,
  ["opsh.core.timing.builtin"] = run_loop,
  ["opsh.core.timing.lua"] = run_loop,
  ["opsh.core.guard.input"] = run_guarded,
  ["opsh.core.guard.output"] = run_guarded,
}
for kind in pairs(require "opsh.spec.kinds") do
  USES["opsh." .. kind] = run_case
end

function calls.make(name, subject, ...)
  local use = USES[name] or native_calls.USES[name] or oracle_calls.USES[name]
  if use then
    return use(subject, ...)
  end
  return subject(...)
end

local function prepare()
  native_calls.prepare()
  tensor.save("sound.npz", { a = eye(9), b = arange(3) })
  operator "twice"(definition())
  kernel "twice" { name = "mine", run = twice }
  kernel "twice_grad" {
    name = "mine",
    run = function(t)
      return t.dOut * 2
    end,
  }
end

-- Declares what the calls need, and returns every function by its name.
function calls.functions()
  prepare()
  local samples = {}
  for _, name in ipairs(fields.sorted_keys(OBJECTS)) do
    samples[name] = OBJECTS[name]()
  end
  local functions = surface.functions(samples)
  native_calls.add_functions(functions)
  oracle_calls.add_functions(functions)
  return functions
end

return calls
