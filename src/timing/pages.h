/* Memory for timed work. Huge pages map to the caches in the same way in every process; small ones do not,
 * which alone moves a kernel's time from run to run. */
#pragma once

#include "base/common.h"

typedef struct {
    void *mapping;
    size_t size;
} Pages;

/* At least `bytes` from the start of a huge page, or NULL. */
char *pages_map(Pages *pages, size_t bytes);
void pages_unmap(Pages *pages);
