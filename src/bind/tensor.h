/* The parts of opsh.core.tensor, and the readers of arguments that they share. */
#pragma once

#include "bind/scalar.h"
#include "bind/value.h"

/* Each adds its functions to the module at `module`, and its methods to the table at `methods`. */
typedef void TensorPart(lua_State *L, int module, int methods);
TensorPart open_tensor_access, open_tensor_array, open_tensor_bytes, open_tensor_create, open_tensor_lod,
    open_tensor_move, open_tensor_random, open_tensor_table;

void add_functions(lua_State *L, int table, const luaL_Reg *functions);

/* `what` names the argument in the message. */
int64_t check_integer(lua_State *L, int index, const char *what);
int check_axis(lua_State *L, int index, const Shape *shape);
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

/* Pushes the tensor that a number or nested lists spell out. */
Tensor *push_from_table(lua_State *L, int index, DType dtype);

/* Pushes the tensor at `index` in another dtype, with its LoD. */
Tensor *push_converted(lua_State *L, int index, DType dtype);

/* Raises the error unless `ok`. */
static inline void require_ok(lua_State *L, bool ok, const Error *error)
{
    if (!ok) raise_message(L, "%s", error->message);
}
