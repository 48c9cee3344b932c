-- The help on tensor methods, in the form of opsh.help.functions. Axes and indices count from 0.

local REDUCTION = "(axis?: integer, keep?: boolean): Tensor|number|boolean"
local OVER_AXIS = " along an axis; keep leaves that axis with size 1. With no axis, a Lua value for the whole tensor."
local REDUCTION_OF_AXES = "(axes?: integer|integer[], keep?: boolean): Tensor|number|boolean"
local OVER_AXES = " along an axis or a list of them; keep leaves those with size 1. With no axes, a Lua value."
local REDUCE = "print(tensor { { 1, 5 }, { 0, 2 } }:@(-1))"
local SEQUENCES = "zeros { 5, 1 }:with_lengths { { 2, 3 } }"

return {
  {
    title = "Tensor methods",
    { "shape", "(): integer[]", "The sizes, as a list.", "print(table.unpack(zeros { 2, 3 }:shape()))" },
    { "size", "(axis: integer): integer", "The size of one axis; -1 is the last.", "print(zeros { 2, 3 }:size(-1))" },
    {
      "stride",
      "(axis: integer): integer",
      "The elements from one index of an axis to the next.",
      "print(zeros { 2, 3 }:stride(0))",
    },
    {
      "ptr",
      "(offset?: integer): Tensor",
      "The memory from that element on, to pass to C.",
      "print(arange(4):ptr(1))",
    },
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
      "view",
      "(dtype: DType): Tensor",
      "The same memory as another dtype; the last axis grows or shrinks to suit.",
      'print(ones({ 2 }, "float32"):view "uint32" >> 23)',
    },
    {
      "detach",
      "(): Tensor",
      "The same memory. In a reference, no gradient flows through it.",
      "local x = randn { 3 }\nprint(x + (x:round() - x):detach())",
    },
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
    {
      "index_add",
      "(axis: integer, indices: Operand, source: Operand): Tensor",
      "A copy, with each slice of `source` added where take(axis, indices) would read it.",
      "print(zeros { 3 }:index_add(0, { 2, 0, 2 }, { 1, 10, 100 }))",
    },
    {
      "gather",
      "(axis: integer, index: Operand): Tensor",
      "One element for each of `index`, which has the tensor's rank and gives the position along the axis.",
      "print(tensor { { 1, 2 }, { 3, 4 } }:gather(1, { { 1 }, { 0 } }))",
    },
    {
      "scatter_add",
      "(axis: integer, index: Operand, source: Operand): Tensor",
      "A copy, with each element of `source` added where gather(axis, index) would read it.",
      "print(zeros { 2, 2 }:scatter_add(1, { { 1 }, { 0 } }, { { 5 }, { 7 } }))",
    },
    {
      "sort",
      "(axis?: integer, descending?: boolean): Tensor, Tensor",
      "The values in order along an axis, by default the last, and their indices. Stable; NaN is the largest.",
      "print(tensor { 3, 1, 2 }:sort())",
    },
    { "flip", "(axes: integer|integer[]): Tensor", "Reverses an axis, or each of a list.", "print(arange(3):flip(0))" },
    {
      "pad",
      "(before: integer[], after: integer[], value?: number|boolean): Tensor",
      "Surrounds the tensor with a value, by default 0. Each list has a count for each axis; a negative one cuts.",
      "print(eye(2):pad({ 0, 1 }, { 1, 0 }, 9))",
    },
    {
      "unfold",
      "(axis: integer, size: integer, step?: integer, dilation?: integer): Tensor",
      "Sliding windows: the axis counts them, and a new last axis holds the elements of each.",
      "print(arange(5):unfold(0, 3, 2))",
    },
    {
      "fold",
      "(axis: integer, length: integer, step?: integer, dilation?: integer): Tensor",
      "Adds windows, laid out as unfold gives them, back into an axis of that length.",
      "print(ones { 2, 3 }:fold(0, 5, 2))",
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
    { "sum mean", REDUCTION_OF_AXES, "The @" .. OVER_AXES, REDUCE },
    { "max min", REDUCTION_OF_AXES, "The @imum" .. OVER_AXES, REDUCE },
    { "argmax", REDUCTION, "The index of the first maximum" .. OVER_AXIS, REDUCE },
    { "argmin", REDUCTION, "The index of the first minimum" .. OVER_AXIS, REDUCE },
    { "any all", REDUCTION_OF_AXES, "Whether @ of the elements differ from 0" .. OVER_AXES, REDUCE },
    {
      "cumsum",
      "(axis?: integer): Tensor",
      "Running sums along an axis, or of the flattened tensor.",
      "print(arange(4):cumsum())",
    },
  },
}
