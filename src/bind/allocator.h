#pragma once

#include <stddef.h>

/* A lua_Alloc for one state. It keeps freed blocks, small and large, for the next results. */
void *allocate_for_lua(void *unused, void *block, size_t old_size, size_t new_size);
