/* Paces the collector for large tensors. Left alone, Lua collects after it allocates, and only once the heap
 * has grown by a fraction, so a loop's results would wander through cold memory and fresh pages. */
#pragma once

#include <lua.h>
#include <stddef.h>

enum { COLLECT_FROM_BYTES = 32 << 10 };

/* Frees the results that have died, so that the allocation to come can reuse a block that is still cached. */
void collect_before_allocating(lua_State *L, size_t bytes);

/* For the start of a piece of work whose tensors will die together: a step in its midst would age them. */
void collect_and_defer(lua_State *L);
