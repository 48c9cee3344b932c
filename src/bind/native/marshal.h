/* Lua values as C values, and back, for one native call. */
#pragma once

#include "native/ctype.h"

#include <lua.h>

/* Where a value lies within an argument: a field, or an item of a list counted from 1. NULL for the whole. */
typedef struct Path {
    const struct Path *parent;
    const char *field;
    lua_Integer item;
} Path;

typedef struct {
    lua_State *L;
    const char *function;
    bool is_pasted;
    int position; /* of the argument in hand; 0 for the value of a variable */
    const char *parameter_name;
    const CType *parameter_type;
    /* Places on the stack, each nil or a list: of all that the arguments point into, and of the values that C
     * may write to. */
    int anchors, outputs;
    bool is_repeatable; /* the same words would make the same call again */
} Marshal;

/* Writes the value at `index` to zeroed memory, or raises an error that names its place. */
void marshal_store(Marshal *marshal, const Path *path, CType *type, int index, char *memory);

/* After the call: copies what C wrote back into the tables that stood for its memory. */
void marshal_update(Marshal *marshal);

/* Pushes a number, a pointer or nil, a table, or a function that errors will call `name`. */
void marshal_push(lua_State *L, CType *type, const char *memory, const char *name);

/* Shared by the two directions. */

/* The memory that a table stands for, and a copy of it from before the call. */
typedef struct {
    CType *type;  /* of an item */
    size_t count; /* of items in a list; 0 for one struct */
    char *memory, *before;
} Output;

/* Pops the value that C may write to, and records it with where that would be. */
void marshal_add_output(Marshal *marshal, Output output);

/* Whether C once wrote this address to a tensor, as a handle. */
bool is_known_handle(lua_State *L, void *pointer);

/* Pushes the table at that registry key, making it on first use. `mode` is its __mode, or NULL. */
void push_registry_table(lua_State *L, const void *key, const char *mode);

/* Pops a value onto the list at `place`, which may still be nil. */
void append_lazily(lua_State *L, int place);
