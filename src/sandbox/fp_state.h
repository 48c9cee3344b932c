/* The floating-point control state, which a kernel must leave as it found it. Exception flags are not part
 * of it. */
#pragma once

#include <stdint.h>

typedef uint64_t FpState;

FpState fp_state_get(void);
void fp_state_set(FpState state);

/* What differs, such as "the rounding mode"; NULL if nothing does. */
const char *fp_state_change(FpState before, FpState after);
