/* A strided buffer: a slot that is not dense. It is no tensor, so code for dense ones refuses it. */
#pragma once

#include "bind/value.h"
#include "sandbox/strides.h"

/* A tensor, or the flat storage of a strided buffer; NULL for anything else. */
Tensor *to_buffer(lua_State *L, int index);

/* Reads a list with one stride for each axis of `shape`. */
Strides check_strides(lua_State *L, int index, const Shape *shape);
