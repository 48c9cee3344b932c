#include "tensor/convert.h"
#include "tensor/element.h"
#include "tensor/scalar.h"
#include "testing/suite.h"

/* Long enough for the widest vector loop, and then a remainder. */
enum { COUNT = 67 };

/* Converts a run of zeros with the value among them. */
static bool agrees_with_scalar_store(DType to, DType from, Scalar value, int position)
{
    uint64_t in[COUNT] = {0}, out[COUNT], expected[COUNT] = {0};
    if (!scalar_store(value, from, in, position)) return true;
    Scalar held = scalar_load(from, in, position);
    bool fits = scalar_store(held, to, expected, position);
    if (convert_elements(to, out, from, in, COUNT) != fits) return false;
    if (!fits && !dtype_is_float(to)) return true;
    if (!fits) scalar_store_rounded(held, to, expected, position);
    if (isnan(scalar_to_double(held))) return isnan(scalar_load(to, out, position).real);
    return memcmp(out, expected, (size_t)COUNT * dtype_size(to)) == 0;
}

static void check_every_pair(Scalar value, int position)
{
    for (DType to = 0; to < DTYPE_COUNT; to++)
        for (DType from = 0; from < DTYPE_COUNT; from++)
            if (!agrees_with_scalar_store(to, from, value, position % COUNT))
                ck_abort_msg("%.17g, %s to %s", scalar_to_double(value), dtype_name(from), dtype_name(to));
}

START_TEST(every_pair_of_dtypes_agrees_with_scalars)
{
    static const double reals[] = {0,   0.5,    1e-6,  1e-40, 65519.99, 65520,  0x1.ffp127, 0x1.fefffffffp127,
                                   464, 464.01, 61439, 61440, 1e300,    0x1p63, 0x1p64,     INFINITY,
                                   NAN};
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        isa_cap(isa);
        for (int i = 0; i < 2 * COUNT_OF(reals); i++)
            check_every_pair((Scalar){KIND_FLOAT, .real = i % 2 ? reals[i / 2] : -reals[i / 2]}, 5 * i);
        for (int bit = 0; bit < 64; bit++) {
            uint64_t power = (uint64_t)1 << bit;
            uint64_t near[] = {power - 1, power,     power + (power >> 8) + 1, power + (power >> 24) + 1,
                               -power,    -power - 1};
            for (int i = 0; i < 2 * COUNT_OF(near); i++)
                check_every_pair((Scalar){i % 2 ? KIND_SIGNED : KIND_UNSIGNED, .natural = near[i / 2]},
                                 bit + i);
        }
    }
}

TEST_SUITE(convert, every_pair_of_dtypes_agrees_with_scalars)
