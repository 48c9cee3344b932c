/* Instruction-set levels. Every tuned*.c is compiled once per level with -DISA=level, and names what it
 * exports with TUNED(name). Its header declares those with DECLARE_TUNED; a caller picks one with
 * CHOOSE_TUNED, or lists them all with EACH_TUNED. On aarch64 the baseline, NEON, is the only level. */
#pragma once

#include "base/common.h"

typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_COUNT } Isa;

/* The level in use: the best that the CPU has, unless capped. Change it only through isa_cap. */
extern Isa isa_in_use;

void isa_cap(Isa highest);
const char *isa_name(Isa isa);

#define TUNED(name) PASTE(name, ISA)

/* `type` is a function type or an object type. */
#if defined(__x86_64__)
#define DECLARE_TUNED(type, name) extern type name##_baseline, name##_avx2, name##_avx512
#define EACH_TUNED(name) &name##_baseline, &name##_avx2, &name##_avx512
#define CHOOSE_TUNED(name) \
    (isa_in_use == ISA_AVX512 ? &name##_avx512 : isa_in_use == ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define DECLARE_TUNED(type, name) extern type name##_baseline
#define EACH_TUNED(name) &name##_baseline
#define CHOOSE_TUNED(name) (&name##_baseline)
#endif
