/* opsh.core.initial: the values to which an accumulating kernel must add a floating result.
 *
 * Each is of its own element's magnitude in the result, so that neither term hides an error in the other. It
 * has the other sign only where it is at least twice as large: the sum never cancels, so a relative tolerance
 * holds. */
#include "base/random.h"
#include "bind/module.h"
#include "bind/value.h"

#include <math.h>

/* Above this share of the dtype's range, a result gets a negligible addend, so that no sum overflows. */
static const double MOST_OF_RANGE = 1.0 / 16;
enum { OPPOSED_ONE_IN = 3 };

typedef struct {
    double least, most;
    double typical; /* the magnitude for an element that has none */
    bool is_whole;  /* sums of small integers are exact, and are to stay so */
} Scale;

static Scale measure(const double *result, int64_t count, DType dtype)
{
    Scale scale = {2 * dtype_info[dtype].tiny, MOST_OF_RANGE * dtype_info[dtype].largest, 0, true};
    double share = 1 / (double)count;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(result[i]);
        if (!(size <= scale.most)) continue;
        scale.typical += size * share;
        scale.is_whole = scale.is_whole && size == floor(size);
    }
    if (scale.typical == 0) scale.typical = 1;
    return scale;
}

static double draw_one(double result, const Scale *scale, uint64_t word)
{
    double size = fabs(result), fraction = (double)(int64_t)(word >> 11) * 0x1p-53;
    if (size == 0 || !isfinite(size)) size = scale->typical;
    if (size > scale->most) size = 1;
    if (size < scale->least) size = scale->least;
    bool is_opposed = word % OPPOSED_ONE_IN == 0;
    size *= is_opposed ? 2 + 2 * fraction : 0.5 + 1.5 * fraction;
    return copysign(scale->is_whole ? ceil(size) : size, is_opposed ? -result : result);
}

static int initial_floats(lua_State *L)
{
    const Tensor *result = check_tensor(L, 1);
    DType dtype = check_dtype(L, 2);
    uint64_t key = random_from_integer((uint64_t)luaL_checkinteger(L, 3)).key;
    if (result->dtype != DTYPE_FLOAT64 || !dtype_is_float(dtype))
        raise_message(L, "expected a float64 result and a floating dtype");
    double *drawn = push_tensor(L, DTYPE_FLOAT64, &result->shape)->data;
    const double *values = result->data;
    Scale scale = measure(values, result->numel, dtype);
    for (int64_t i = 0; i < result->numel; i++)
        drawn[i] = draw_one(values[i], &scale, random_word(key, (uint64_t)i));
    return 1;
}

static int open_initial(lua_State *L)
{
    static const luaL_Reg functions[] = {{"floats", initial_floats}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(initial, open_initial)
