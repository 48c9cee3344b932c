/* A userdata that owns mapped pages, and the tensors that view them. A finalizer can bring a dead view back,
 * so a mapping's own turn to be finalized does not prove that its pages may go. */
#pragma once

#include "bind/value.h"

/* A zeroed userdata with the metatable of that name. */
void *push_mapping(lua_State *L, size_t size, const char *metatable);

/* A view of `data`, in the mapping on top of the stack, with the dtype, shape and LoD of the tensor at
 * `like`. */
Tensor *push_mapped_view(lua_State *L, void *data, int like);

/* The same with any dtype and shape, and no LoD. */
Tensor *push_mapped_tensor(lua_State *L, void *data, DType dtype, const Shape *shape);

/* For a mapping's __gc. If a view is still alive, __gc will be called again. */
bool mapping_outlives_finalizer(lua_State *L);
