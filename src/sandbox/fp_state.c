#include "sandbox/fp_state.h"

#include <stddef.h>

#if defined(__x86_64__)

/* MXCSR's control bits in the low half, the x87 control word in the high half. */
static const FpState ROUNDING = 0x6000 | (FpState)0xc00 << 32, FLUSHING = 0x8040,
                     TRAPS = 0x1f80 | (FpState)0x3f << 32;

FpState fp_state_get(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (__builtin_ia32_stmxcsr() & ~0x3fU) | (FpState)x87 << 32;
}

void fp_state_set(FpState state)
{
    uint16_t x87 = (uint16_t)(state >> 32);
    __asm__ volatile("fnclex\n\tfldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint32_t)state);
}

#else

static const FpState ROUNDING = 3 << 22, FLUSHING = 1 << 24 | 1 << 19, TRAPS = 0x9f00;

FpState fp_state_get(void)
{
    FpState fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

void fp_state_set(FpState state)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(state));
}

#endif

const char *fp_state_change(FpState before, FpState after)
{
    FpState changed = before ^ after;
    if (changed & ROUNDING) return "the rounding mode";
    if (changed & FLUSHING) return "the flushing of subnormals to zero";
    if (changed & TRAPS) return "the exception traps";
    return changed ? "the precision or NaN mode" : NULL;
}
