/* Memory that reuses large blocks, because touching fresh pages costs more than most kernels do. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

/* How often Lua or a kernel has been refused memory. */
extern atomic_int memory_shortages;

/* realloc and free, for a caller that knows the size it asked for. Any thread may call them. */
void *block_resize(void *block, size_t old_size, size_t new_size);
void block_free(void *block, size_t size);

/* Whether a block of this size would take many fresh pages. */
bool block_needs_pages(size_t size);

/* Uninitialised working memory aligned to a cache line, or NULL. Release it with scratch_free. */
void *scratch_alloc(size_t size);
void scratch_free(void *scratch);
