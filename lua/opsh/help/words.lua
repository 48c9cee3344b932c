-- The help on the words of a spec, in the form of opsh.help.functions.

---A kind of case, whose fields the help and the definitions take from opsh.spec.kinds.
---@param kind string
---@param text string
---@param body string
---@return string[]
local function case(kind, text, body)
  local signature = ("(name: string): fun(case: %s)"):format(kind == "test" and "function|test" or kind)
  return { kind, signature, text, ('spec "inverse"\n%s %s'):format(kind, body) }
end

return {
  {
    title = "Cases",
    { "spec", "(op: string)", "Says which operator the cases after it are about.", 'spec "inverse"' },
    case(
      "forward",
      "Compares each kernel's outputs with `expect`, and those not named there with the reference's.",
      '"by hand" { inputs = { Input = tensor { { 4 } } }, expect = { Output = { { 0.25 } } } }'
    ),
    case(
      "gradient",
      "Compares each kernel's gradient with finite differences of the reference; `wrt` lists the inputs to check.",
      '"a batch" { inputs = { Input = randn { 3, 4, 4 } + eye(4) * 4 } }'
    ),
    case(
      "raises",
      "Expects an error of this `kind`, which holds the plain text `message` or matches the Lua `pattern`. With "
        .. "`shapes` in place of `inputs`, it must come from shape inference.",
      '"not square" { inputs = { Input = zeros { 2, 3 } }, kind = "InvalidArgument" }'
    ),
    case(
      "infers",
      "Checks the shapes inferred without data; -1 is an unknown size.",
      '"any batch" { shapes = { Input = { -1, 4, 4 } }, expect = { Output = { -1, 4, 4 } } }'
    ),
    case(
      "golden",
      "Compares the outputs with those that `--update` accepted into the golden database.",
      '"8x8" { inputs = { Input = randn { 8, 8 } } }'
    ),
    case(
      "sweep",
      "Checks a kernel and its gradient on generated sizes and values, steered by its own branches, and shrinks what "
        .. "fails. Optional: dtypes, attrs, largest, sizes to try as well, coverage in percent of its lines, and "
        .. "against, a kernel in place of the reference.",
      '"generated cases" { dtypes = { "float32" }, largest = 8 }'
    ),
    case(
      "timing",
      "Times a kernel against its accepted baseline, or `against` another kernel; `limit` is the largest ratio "
        .. "that passes. In a spec it runs only with `--timing`.",
      '"8x8" { inputs = { Input = eye(8) }, kernel = "tuned", against = "reference", limit = 100 }'
    ),
    case(
      "test",
      "Passes unless its function raises an error or returns false. A function with a parameter is given each "
        .. "kernel's name in turn. It must call a kernel that it names.",
      '"the identity" (function() assert(allclose(ops.inverse(eye(2)), eye(2))) end)'
    ),
  },
  {
    title = "Your kernels and operators",
    {
      "native.load",
      "(path: string|string[], options?: LoadOptions): Library",
      "Compiles C files with options.cflags, or loads a shared library that options.header describes. lib.NAME is a "
        .. "function or a constant; pointers take tensors, and structs tables. lib:fn(prototype) needs no header.",
      'local libm = native.load("libm.so.6", { header = "math.h" })\nprint(libm.cbrt(27))',
    },
    {
      "kernel",
      "(op: string): fun(definition: Kernel)",
      "Adds a kernel to an operator. run(t, attrs, n) gets the inputs and the allocated outputs by name, and fills the "
        .. "outputs or returns them. Optional: shapes, sizes, attrs and values, which say which calls it takes and "
        .. "steer its sweeps; dtypes, supports(t, attrs), alignment, arrays, deterministic and "
        .. "accumulator; prepare and release, which surround run and are not timed; and buffers, which gives a slot "
        .. "strides, aliases, updates, accumulates, alignment, overread, dtype, format or opaque. Its gradient is the "
        .. "kernel of the same name of NAME_grad, whose wrt lists the inputs that it serves. A kernel that never runs "
        .. "makes the run inconclusive, unless its skip says why.",
      'kernel "less_than" { name = "mine", run = function(t) return t.X:lt(t.Y) end }\n'
        .. 'print(ops.less_than(arange(3), 1, { kernel = "mine" }))',
    },
    {
      "scratch",
      "(shape: Shape, dtype?: DType, alignment?: integer): Tensor",
      "A kernel's workspace, uint8 by default: full of poison, and guarded like its other buffers.",
      'print(scratch({ 2 }, "float32", 64))',
    },
    {
      "operator",
      "(name: string): fun(definition: Definition): Operator",
      "Declares an operator: its slots, dtypes, shapes and float64 reference. Optional: attrs, sizes, values, help, "
        .. "and grad = { needs = ... } to declare NAME_grad. Where shapes cannot say it, infer(shapes, attrs) gives "
        .. "the outputs' shapes and generate(g) draws the cases of a sweep.",
      [[
operator "square" {
  inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32", "float64" },
  shapes = { X = { "N" }, Out = { "N" } },
  reference = function(t) return t.X * t.X end,
}
print(ops.square(arange(4)))]],
    },
    {
      "format",
      "(name: string): fun(definition: FormatDefinition): Format",
      "Declares a block format: `block` values in `bytes` bytes, and decode(blocks) from uint8 [n, bytes] to values "
        .. "[n, block]. It joins `formats`, beside ggml's q4_0, q4_1, q5_0, q8_0, q4_K, q6_K, q8_K and mxfp4. Each has "
        .. "decode(bytes), and some round(values).",
      [[
format "nibbles" { block = 2, bytes = 1, decode = function(blocks) return blocks >> { 0, 4 } & 15 end }
print(formats.nibbles.decode(tensor({ 0x21, 0x43 }, "uint8")))]],
    },
    {
      "fail",
      "(kind: ErrorKind, message: string)",
      "Refuses the input of a kernel, a reference or a shape rule. The kinds are InvalidArgument, NotFound, "
        .. "OutOfRange, Unimplemented and ResourceExhausted.",
      'print(pcall(fail, "InvalidArgument", "the matrix is singular"))',
    },
  },
}
