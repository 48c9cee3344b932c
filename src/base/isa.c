#include "base/isa.h"

Isa isa_in_use;

static Isa best_supported(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    if (avx2) return avx512 ? ISA_AVX512 : ISA_AVX2;
#endif
    return ISA_BASELINE;
}

void isa_cap(Isa highest)
{
    Isa best = best_supported();
    isa_in_use = highest < best ? highest : best;
}

__attribute__((constructor)) static void choose_best(void)
{
    isa_in_use = best_supported();
}

const char *isa_name(Isa isa)
{
    static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512"};
    return names[isa];
}
