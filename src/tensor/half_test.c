#include "tensor/half.h"
#include "testing/suite.h"

typedef struct {
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
    uint16_t infinity;
} Format;

static const Format formats[] = {
    {float_from_float16, float16_from_float, 0x7c00},
    {float_from_bfloat16, bfloat16_from_float, 0x7f80},
};

static bool rounds_rightly_above(const Format *format, uint16_t bits)
{
    double value = format->widen(bits), tie = (value + format->widen(bits + 1)) / 2;
    return format->narrow((float)value) == bits && format->narrow((float)-value) == (bits | 0x8000) &&
           format->narrow(float_rounded_to_odd(tie)) == bits + bits % 2 &&
           format->narrow(float_rounded_to_odd(nextafter(tie, 0))) == bits &&
           format->narrow(float_rounded_to_odd(nextafter(tie, INFINITY))) == bits + 1;
}

START_TEST(every_value_and_tie_rounds_once_to_even)
{
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        uint16_t bits = 0;
        while (bits + 1 < format->infinity && rounds_rightly_above(format, bits)) bits++;
        ck_assert_uint_eq(bits + 1, format->infinity);
        ck_assert_uint_eq(format->narrow(INFINITY), format->infinity);
        ck_assert_float_nan(format->widen(format->narrow(float_from_bits(0x7f800001))));
    }
}

START_TEST(known_values)
{
    ck_assert_float_eq(float_from_float16(0x3c00), 1);
    ck_assert_float_eq(float_from_float16(0x7bff), 65504);
    ck_assert_float_eq(float_from_float16(1), 0x1p-24F);
    ck_assert_float_eq(float_from_bfloat16(0xc040), -3);
}

TEST_SUITE(half, every_value_and_tie_rounds_once_to_even, known_values)
