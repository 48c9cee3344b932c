/* A template: the comparisons of two runs of one dtype. The includer defines NAME, ELEMENT, and for a
 * narrow float HIGHEST_BITS, the highest magnitude that is no NaN. Greater is less with the sides swapped. */

ALWAYS_INLINE bool PASTE(holds, NAME)(Comparison comparison, ELEMENT left, ELEMENT right)
{
#ifdef HIGHEST_BITS
    /* Sign and magnitude become two's complement, which orders like the numbers and has one zero. */
    ELEMENT unsigned_bits = sizeof left == 1 ? INT8_MAX : INT16_MAX;
    ELEMENT left_size = (ELEMENT)(left & unsigned_bits), right_size = (ELEMENT)(right & unsigned_bits);
    bool ordered = (left_size > right_size ? left_size : right_size) <= HIGHEST_BITS;
    left = (ELEMENT)(left < 0 ? -left_size : left_size);
    right = (ELEMENT)(right < 0 ? -right_size : right_size);
#else
    bool ordered = true;
#endif
    switch (comparison) {
    case COMPARE_LESS_THAN: return ordered & (left < right);
    case COMPARE_LESS_EQUAL: return ordered & (left <= right);
    case COMPARE_EQUAL: return ordered & (left == right);
    default: return !ordered | (left != right);
    }
}

ALWAYS_INLINE void PASTE(compare_block, NAME)(Comparison comparison, uint8_t *restrict out,
                                              const ELEMENT *restrict left, const ELEMENT *restrict right)
{
    for (int i = 0; i < BLOCK; i++) out[i] = PASTE(holds, NAME)(comparison, left[i], right[i]);
}

ALWAYS_INLINE void PASTE(compare_blocks, NAME)(Comparison comparison, uint8_t *out, Side left, Side right,
                                               int64_t count)
{
    for (int64_t next = 0; next < count; next += BLOCK) {
        int64_t at = min_i64(next, count - BLOCK);
        PASTE(compare_block, NAME)
        (comparison, out + at, (const ELEMENT *)left.data + (at & left.moves),
         (const ELEMENT *)right.data + (at & right.moves));
    }
}

static void PASTE(compare, NAME)(Side left, Side right, uint8_t *out, int64_t count, Comparison comparison)
{
    switch (comparison) {
    case COMPARE_LESS_THAN: PASTE(compare_blocks, NAME)(COMPARE_LESS_THAN, out, left, right, count); break;
    case COMPARE_LESS_EQUAL: PASTE(compare_blocks, NAME)(COMPARE_LESS_EQUAL, out, left, right, count); break;
    case COMPARE_EQUAL: PASTE(compare_blocks, NAME)(COMPARE_EQUAL, out, left, right, count); break;
    default: PASTE(compare_blocks, NAME)(COMPARE_NOT_EQUAL, out, left, right, count); break;
    }
}

#undef NAME
#undef ELEMENT
#undef HIGHEST_BITS
