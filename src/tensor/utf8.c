#include "tensor/utf8.h"

static bool continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

int64_t utf8_count(const char *text, size_t length)
{
    int64_t count = 0;
    for (size_t i = 0; i < length; i++) count += !continues(text[i]);
    return count;
}

/* The length of a sequence of several bytes, or 0 if it is cut short, overlong or no character. */
static size_t decode_sequence(const char *text, size_t available, int64_t *point)
{
    static const int64_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead >= 0xf8 || length > available) return 0;
    *point = lead & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!continues(text[i])) return 0;
        *point = *point << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < lowest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_decode(const char *text, size_t length, int64_t *points, int64_t room)
{
    size_t used = 0;
    for (int64_t i = 0; i < room && used < length; i++) {
        points[i] = (unsigned char)text[used];
        size_t step = points[i] < 0x80 ? 1 : decode_sequence(text + used, length - used, &points[i]);
        if (step == 0) break;
        used += step;
    }
    return used;
}
