/* Tensors and tensor arrays as Lua values. A tensor's bytes lie inside its userdata, so the collector sees
 * their size and an error leaks nothing. */
#pragma once

#include "tensor/tensor.h"

#include <lauxlib.h>
#include <lua.h>

/* Each pushes its metatable, making it on first use. */
void push_tensor_metatable(lua_State *L);
void push_array_metatable(lua_State *L);

/* NULL if the value is something else. */
Tensor *to_tensor(lua_State *L, int index);
Tensor *check_tensor(lua_State *L, int index);

/* An uninitialised tensor. Raises if the shape is invalid. */
Tensor *push_tensor(lua_State *L, DType dtype, const Shape *shape);

/* A tensor without a LoD over `data`, which the value at `owner` keeps alive. */
Tensor *push_view(lua_State *L, int owner, void *data, DType dtype, const Shape *shape);

/* The tensor whose memory the one at `index` views, or that one itself. */
Tensor *push_base(lua_State *L, int index);

/* A copy of the tensor at `index`, with its LoD. */
Tensor *push_copy(lua_State *L, int index);

/* Gives the tensor at `to` the LoD of the one at `from`. */
void share_lod(lua_State *L, int to, int from);

/* Pushes an unfilled LoD. attach_lod pops it once filled, checks it and gives it to the tensor at `to`. */
Lod *push_lod(lua_State *L, int64_t offset_count);
void attach_lod(lua_State *L, int to);

/* The number of tensors in the array at `index`, or -1 if the value is no array. */
int64_t array_length(lua_State *L, int index);

/* Replaces the list of tensors on top of the stack, which nothing else may refer to, with an array. */
void wrap_array(lua_State *L);

/* Pushes the array's tensor at `position`, counted from 0. */
Tensor *push_array_item(lua_State *L, int index, int64_t position);

/* Reads a list of sizes. An integer stands for a list of one. */
bool to_shape(lua_State *L, int index, bool allow_unknown, Shape *shape, Error *error);
Shape check_shape(lua_State *L, int index);
void push_shape(lua_State *L, const Shape *shape);

DType check_dtype(lua_State *L, int index);
DType optional_dtype(lua_State *L, int index, DType fallback);

/* Like lua_tointegerx, but a string is not a number. */
bool to_integer(lua_State *L, int index, int64_t *value);

/* Pushes and returns words for a value in a message: `the string "x"`, `1.5`, `a table`. */
const char *describe_value(lua_State *L, int index);

/* Messages raised within a named function start with its name. One C function may serve under several names,
 * and tell them apart by their variants. set_named_functions fills the table on top of the stack. */
void push_named_function(lua_State *L, lua_CFunction function, const char *name, int variant);
void set_named_functions(lua_State *L, const luaL_Reg *functions);
int function_variant(lua_State *L);

/* Raises the message as a string, with the position of the Lua code that called. */
_Noreturn void raise_message(lua_State *L, const char *format, ...) __attribute__((format(printf, 2, 3)));
