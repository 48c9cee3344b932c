/* Poison in the blocks that users' libraries allocate, whichever allocator the process has. glibc's own
 * M_PERTURB misses the small blocks of its thread cache, so libraries are bound to hooks too. */
#pragma once

#include "native/scope.h"

enum { HEAP_HOOK_COUNT = 5, NO_POISON = -1 };

extern const Hook heap_hooks[HEAP_HOOK_COUNT];

/* New blocks hold this byte from now on, or whatever they held with NO_POISON. */
void heap_poison(int byte);
