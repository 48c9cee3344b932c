/* The parts of opsh.core.tensor, and the readers of arguments that they share. */
#pragma once

#include "base/random.h"
#include "bind/scalar.h"
#include "bind/value.h"
#include "tensor/operation.h"

/* Each adds its functions to the module at `module`, and its methods to the table at `methods`. */
typedef void TensorPart(lua_State *L, int module, int methods);
TensorPart open_tensor_access, open_tensor_array, open_tensor_bytes, open_tensor_create,
    open_tensor_elementwise, open_tensor_index, open_tensor_lod, open_tensor_matmul, open_tensor_move,
    open_tensor_print, open_tensor_random, open_tensor_reduce, open_tensor_table, open_tensor_window;

void add_functions(lua_State *L, int table, const luaL_Reg *functions);

/* `what` names the argument in the message. */
int64_t check_integer(lua_State *L, int index, const char *what);
int check_axis(lua_State *L, int index, const Shape *shape);
AxisSet check_axes(lua_State *L, int index, const Shape *shape); /* one axis, or a list */
bool optional_boolean(lua_State *L, int index, const char *what);
void check_rank(lua_State *L, int rank);
DType check_float_dtype(lua_State *L, int index);
Tensor *check_writable(lua_State *L, int index);

/* The length of a list, or -1 if the value is no table or has other keys. */
int64_t list_length(lua_State *L, int index);
int64_t check_list(lua_State *L, int index, const char *what);

/* Reads a number, a boolean or, for uint64, a decimal string. */
bool to_element(lua_State *L, int index, DType dtype, Scalar *value);

/* Stores the value at `index` as an element. The error says why the dtype cannot hold it. */
bool store_element(lua_State *L, int index, DType dtype, void *data, int64_t position, Error *error);

/* Sets every element to the value at `index`. */
void fill_tensor(lua_State *L, int index, Tensor *tensor);

/* The default for a number or nested lists: bool if they start with a boolean, and otherwise float64. */
DType dtype_of_table(lua_State *L, int index);

/* Pushes the tensor that a number or nested lists spell out. */
Tensor *push_from_table(lua_State *L, int index, DType dtype);

/* Pushes the tensor at `index` in another dtype, with its LoD. */
Tensor *push_converted(lua_State *L, int index, DType dtype);

/* The tensor at `index` if it has that dtype, or else a converted one, which is left on the stack. */
const Tensor *as_dtype(lua_State *L, int index, DType dtype);

/* Replaces the floating tensor on top of the stack with one of a narrower dtype, if that is another. */
void round_top(lua_State *L, DType dtype);

/* Replaces the sums on top of the stack, which are in the dtype_to_accumulate, with their result. */
void finish_sums(lua_State *L, DType terms);

/* Nested lists at `index` are replaced with their tensor. */
Tensor *check_tensor_or_list(lua_State *L, int index);

/* Replaces the tensor or lists at `index` with bools that are true for anything but 0. */
const Tensor *replace_with_bools(lua_State *L, int index);

/* Raises the error unless `ok`. */
static inline void require_ok(lua_State *L, bool ok, const Error *error)
{
    if (!ok) raise_message(L, "%s", error->message);
}
