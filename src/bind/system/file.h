/* What the modules for files share. */
#pragma once

#include "bind/value.h"

const char *check_path(lua_State *L, int index);

/* A tensor that a reader may overwrite. */
Tensor *check_destination(lua_State *L, int index);

typedef struct {
    const void *bytes;
    size_t size;
} Piece;

/* The bytes of the string or tensor at `position` of the list, which keeps them alive. */
Piece check_piece(lua_State *L, int list, lua_Integer position);

/* Raises what is wrong with a file, without a position: the fault is not in the calling code. */
_Noreturn void raise_cause(lua_State *L, const char *cause);
