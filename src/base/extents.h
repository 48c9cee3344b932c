/* Memory for the largest blocks. A fresh page costs far more than a kernel's work on it, and a sweep's cases
 * are all of different sizes, so freed blocks are kept, joined and cut to serve any size. */
#pragma once

#include "base/common.h"

/* Any thread may call these. */
void *extent_alloc(size_t size);
void extent_free(void *block, size_t size);

/* Whether extent_alloc would need no fresh pages. */
bool extent_is_spare(size_t size);

/* Gives what is kept back to the system. */
void extents_release(void);
