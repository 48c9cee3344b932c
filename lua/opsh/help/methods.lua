-- The help on tensor methods, in the form of opsh.help.functions. Axes and indices count from 0.

local REDUCTION = "(axis?: integer, keep?: boolean): Tensor|number|boolean"
local OVER_AXIS = " along an axis; keep leaves that axis with size 1. With no axis, a Lua value for the whole tensor."
local REDUCE = "print(tensor { { 1, 5 }, { 0, 2 } }:@(-1))"
local SEQUENCES = "zeros { 5, 1 }:with_lengths { { 2, 3 } }"

return {
  {
    title = "Tensor methods",
    { "shape", "(): integer[]", "The sizes, as a list.", "print(table.unpack(zeros { 2, 3 }:shape()))" },
    { "size", "(axis: integer): integer", "The size of one axis; -1 is the last.", "print(zeros { 2, 3 }:size(-1))" },
    { "rank", "(): integer", "The number of axes.", "print(zeros { 2, 3 }:rank())" },
    { "numel", "(): integer", "The number of elements.", "print(zeros { 2, 3 }:numel())" },
    { "dtype", "(): DType", "The name of the element type.", "print(eye(2):dtype())" },
    { "get", "(...: integer): any", "One element, with an index from 0 for each axis.", "print(eye(2):get(0, 1))" },
    {
      "set",
      "(...: number|boolean|string)",
      "Changes one element: an index from 0 for each axis, then the value.",
      "local t = eye(2)\nt:set(0, 1, 5)\nprint(t)",
    },
    {
      "assign",
      "(source: Operand): Tensor",
      "Overwrites every element with a number, or with a tensor that broadcasts to this one.",
      "print(zeros { 2, 2 }:assign(arange(2)))",
    },
    { "totable", "(): any", "The elements as nested lists; integers stay integers.", "print(eye(2):totable()[1][1])" },
    { "bytes", "(): string", "The raw data.", 'print(#eye(2, "float32"):bytes())' },
    {
      "to",
      "(dtype: DType): Tensor",
      "A copy in another dtype. A value that it cannot hold is an error.",
      'print(randn { 3 }:to "bfloat16")',
    },
    { "copy", "(): Tensor", "A copy, with the same LoD.", "print(eye(2):copy())" },
    {
      "reshape",
      "(shape: Shape): Tensor",
      "The same memory in another shape; one size may be -1.",
      "print(arange(6):reshape { -1, 2 })",
    },
    {
      "transpose",
      "(a?: integer, b?: integer): Tensor",
      "Swaps two axes, by default the last two.",
      "print(randn { 2, 3 }:transpose())",
    },
    { "permute", "(axes: integer[]): Tensor", "Reorders the axes.", "print(randn { 1, 2, 3 }:permute { 2, 0, 1 })" },
    {
      "slice",
      "(axis: integer, from: integer, to?: integer): Tensor",
      "A copy of part of an axis; `to` is excluded, and defaults to the end.",
      "print(arange(5):slice(0, 1, 3))",
    },
    {
      "take",
      "(axis: integer, indices: Operand): Tensor",
      "Picks indices along an axis, which is replaced by the axes of `indices`.",
      "print(eye(3):take(0, { 2, 0 }))",
    },
    { "broadcast_to", "(shape: Shape): Tensor", "Repeats the tensor.", "print(arange(3):broadcast_to { 2, 3 })" },
    {
      "with_lengths",
      "(levels: integer[][]): Tensor",
      "The same memory with a LoD, given as the sequences' lengths at each level, outermost first.",
      "print(" .. SEQUENCES .. ")",
    },
    {
      "with_offsets",
      "(levels: integer[][]): Tensor",
      "The same memory with a LoD, given as the sequences' offsets at each level, outermost first.",
      "print(zeros { 5, 1 }:with_offsets { { 0, 2, 5 } })",
    },
    {
      "lengths offsets",
      "(): integer[][]?",
      "The LoD as @, one list for each level; nil if there is none.",
      "print(table.unpack(" .. SEQUENCES .. ":@()[1]))",
    },
    {
      "exp expm1 log log1p sqrt tanh erf sin cos abs floor ceil trunc",
      "(): Tensor",
      "The C function of that name, @, on each element.",
      "print(tensor { 0.5, 2.5 }:@())",
    },
    {
      "round",
      "(): Tensor",
      "Rounds each element; a tie goes to the even side.",
      "print(tensor { 1.5, 2.5 }:round())",
    },
    { "sign", "(): Tensor", "-1, 0 or 1 for each element.", "print(tensor { -3, 0, 2 }:sign())" },
    { "isnan isfinite", "(): Tensor", "C's @ on each element, as bool.", "print(tensor { 1, 0 / 0, 1 / 0 }:@())" },
    {
      "lt le gt ge eq ne",
      "(other: Operand): Tensor",
      "Compares elements, with broadcasting, giving bool: lt is <, le <=, gt >, ge >=, eq == and ne ~=.",
      "print(arange(3):@(1))",
    },
    {
      "maximum minimum",
      "(other: Operand): Tensor",
      "The @ of each pair of elements, with broadcasting; a NaN is passed on.",
      "print(arange(3):@(1))",
    },
    {
      "clamp",
      "(low?: Operand, high?: Operand): Tensor",
      "Limits each element; either bound may be nil.",
      "print(arange(5):clamp(1, 3))",
    },
    {
      "matmul",
      "(other: Operand): Tensor",
      "The matrix product. Leading axes broadcast, and a vector counts as a row or a column.",
      "print(eye(2):matmul { 3, 4 })",
    },
    { "sum mean", REDUCTION, "The @" .. OVER_AXIS, REDUCE },
    { "max min", REDUCTION, "The @imum" .. OVER_AXIS, REDUCE },
    { "argmax", REDUCTION, "The index of the first maximum" .. OVER_AXIS, REDUCE },
    { "argmin", REDUCTION, "The index of the first minimum" .. OVER_AXIS, REDUCE },
    { "any all", REDUCTION, "Whether @ of the elements differ from 0" .. OVER_AXIS, REDUCE },
    {
      "cumsum",
      "(axis?: integer): Tensor",
      "Running sums along an axis, or of the flattened tensor.",
      "print(arange(4):cumsum())",
    },
  },
}
