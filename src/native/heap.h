/* Poison in the blocks that users' libraries allocate, whichever allocator the process has. glibc's own
 * M_PERTURB misses the small blocks of its thread cache, so libraries are bound to hooks too. */
#pragma once

#include "native/scope.h"

#include <stdint.h>

enum { MOST_HEAP_HOOKS = 7, NO_POISON = -1 };

/* Writes the hooks that this process needs, and returns their number. */
int heap_hooks(Hook *hooks);

/* New blocks hold this byte from now on, or whatever they held with NO_POISON. */
void heap_poison(int byte);

/* The bytes in all live blocks under AddressSanitizer, and otherwise 0. */
int64_t heap_live_bytes(void);
