/* Loops over SLEEF's vector functions. They take vectors by value, which Lua cannot pass. */
#include <sleef.h>
#include <stddef.h>
#include <string.h>

enum { LANES = 4 };
typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

#define LOOP(name, accuracy)                                                        \
    void name##_##accuracy(const float *x, float *out, size_t count)                \
    {                                                                               \
        for (size_t i = 0; i < count; i += LANES) {                                 \
            size_t bytes = (count - i < LANES ? count - i : LANES) * sizeof(float); \
            Vector lanes = {0};                                                     \
            memcpy(&lanes, x + i, bytes);                                           \
            lanes = Sleef_##name##f4_##accuracy(lanes);                             \
            memcpy(out + i, &lanes, bytes);                                         \
        }                                                                           \
    }

LOOP(sin, u10)
LOOP(cos, u35)
LOOP(exp, u10)
LOOP(log, u10)
LOOP(log, u35)
LOOP(tanh, u10)
LOOP(erf, u10)
LOOP(sqrt, u05)
