/* What a fork of this process would lose. */
#pragma once

#include <stdbool.h>

/* To be called before a fork. */
void forking_stop_openmp(void);

/* Whether there are threads that a child would lack, and that nothing would start again for it. */
bool forking_loses_threads(void);

/* Whether this process has started others. Its forks could not wait for them, and would share their pipes. */
bool forking_loses_children(void);
