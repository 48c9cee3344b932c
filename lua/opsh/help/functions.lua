-- The help on opsh's global functions. The definitions for editors are made from it too.
-- Each entry holds names, a signature with LuaLS types, a description and an example; `@` stands for the name.

return {
  {
    title = "Making tensors",
    {
      "tensor",
      "(values: Operand, dtype?: DType): Tensor",
      "A tensor from nested lists, a number or another tensor: float64 by default, and bool for booleans. A value "
        .. "that the dtype cannot hold is an error.",
      'print(tensor({ { 1, 2 }, { 3, 4 } }, "int64"))',
    },
    { "zeros ones", "(shape: Shape, dtype?: DType): Tensor", "A tensor of @.", 'print(@({ 2, 3 }, "float32"))' },
    {
      "full",
      "(shape: Shape, value: number|boolean|string, dtype?: DType): Tensor",
      "A tensor with one value throughout.",
      "print(full({ 2, 2 }, 0.5))",
    },
    { "eye", "(n: integer, dtype?: DType): Tensor", "The identity matrix of order n.", "print(eye(3))" },
    { "arange", "(n: integer, dtype?: DType): Tensor", "0 to n - 1.", 'print(arange(6, "int32"):reshape { 2, 3 })' },
    { "rand", "(shape: Shape, dtype?: DType): Tensor", "Uniform random numbers in [0, 1).", "print(rand { 2, 3 })" },
    { "randn", "(shape: Shape, dtype?: DType): Tensor", "Standard normal random numbers.", "print(randn { 2, 3 })" },
    {
      "randint",
      "(low: integer|string, high: integer|string, shape: Shape, dtype?: DType): Tensor",
      "Uniform random integers from low up to, but without, high; int64 by default.",
      "print(randint(0, 10, { 2, 3 }))",
    },
    {
      "seed",
      "(n: integer|string)",
      "Restarts the random numbers. One seed gives the same bits on every machine.",
      "seed(7)\nprint(rand { 3 })",
    },
    {
      "tokens",
      "(texts: string[]): Tensor",
      "The code points of UTF-8 strings as int64 [total, 1], with one LoD sequence for each string.",
      'print(tokens { "kitten", "flaw" }:lengths()[1][2])',
    },
    {
      "array",
      "(tensors: Tensor[]): Array",
      "A tensor array: #a is its length, and a:get(i) counts from 0.",
      "print(array({ eye(2), ones { 3 } }):get(1))",
    },
    {
      "where",
      "(mask: Operand, a: Operand, b: Operand): Tensor",
      "a where the mask is true and b elsewhere, with broadcasting.",
      "local x = randn { 4 }\nprint(where(x:gt(0), x, 0))",
    },
    {
      "concat",
      "(tensors: Tensor[]|Array, axis?: integer): Tensor",
      "Joins tensors along an axis, by default 0.",
      "print(concat({ eye(2), ones { 2, 1 } }, 1))",
    },
  },
  {
    title = "Files",
    {
      "tensor.load",
      "(path: string, name?: string, options?: FileOptions): Tensor|table<string,Tensor>",
      "Reads a tensor from .npy or ONNX .pb, or a table of them by name from .npz, .safetensors, its .index.json, "
        .. ".gguf or .onnx. Given a name, it reads only that member. A packed member is decoded; { raw = true } gives "
        .. "its bytes.",
      'tensor.save("pair.npz", { a = eye(2), b = ones { 3 } })\nprint(tensor.load("pair.npz").b)',
    },
    {
      "tensor.list",
      "(path: string): table<string,Member>",
      "The dtype or format, and the shape, of each member of a file, without reading their data.",
      'tensor.save("one.safetensors", { w = eye(2) })\nprint(tensor.list("one.safetensors").w.dtype)',
    },
    {
      "tensor.save",
      "(path: string, value: Tensor|table<string,Tensor>)",
      "Writes a tensor as .npy, or a table of them by name as .npz or .safetensors.",
      'tensor.save("identity.npy", eye(3))',
    },
  },
  {
    title = "Looking and checking",
    {
      "allclose",
      "(actual: Operand|Array, expected: Operand|Array, tolerance?: Tolerance): boolean, string?",
      "true if dtype, shape, LoD and values agree, or else false and a report. The tolerance is { rtol, atol }; "
        .. "the default is relative, and suits the dtype.",
      "assert(allclose(ops.inverse(eye(2)), eye(2), { rtol = 1e-6, atol = 0 }))",
    },
    {
      "gradcheck",
      "(op: string|Operator, inputs: table<string,Tensor>, attrs?: table): boolean, string?",
      "Checks a gradient against finite differences of the reference: true, or false and a report. attrs may also "
        .. "hold kernel, wrt and tolerance.",
      'assert(gradcheck("inverse", { Input = randn { 3, 3 } + eye(3) * 4 }))',
    },
    {
      "diff",
      "(a: Operand|Array, b: Operand|Array, tolerance?: Tolerance)",
      "Prints the worst differences between two tensors, arrays or tables of tensors, and draws where they lie. "
        .. "The tolerance is that of allclose.",
      "diff(eye(4), eye(4) + arange(4):eq(3))",
    },
    {
      "heatmap",
      "(t: Tensor|table)",
      "Draws a tensor, with its last axis across and the others down. A large one is pooled so that outliers show.",
      "heatmap(randn { 8, 16 })",
    },
    {
      "timeit",
      "(f: function|Operator, ...: any): number",
      "Calls f(...) repeatedly, then prints and returns the median seconds per call.",
      "timeit(ops.inverse, eye(8))",
    },
    { "clock", "(): number", "Monotonic wall-clock seconds.", "local start = clock()\nprint(clock() - start)" },
    {
      "help",
      "(subject?: any)",
      "Describes an operator, a kernel, a function or a tensor method, given itself or its name. With no subject, "
        .. "lists them all.",
      'help(ops.inverse)\nhelp "reshape"',
    },
  },
}
