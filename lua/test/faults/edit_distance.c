/* Levenshtein distance over padded batches of int64 tokens.
 * Correct with no define; -DV_name selects one variant from manifest.tsv. */
#include <stdint.h>
#include <stdlib.h>

static void *scratch(int64_t count, size_t size)
{
    void *p = malloc(count > 0 ? (size_t)count * size : 1);
    if (!p) abort();
    return p;
}

#if defined(V_bit_parallel) || defined(V_negative_carry_lost)

/* Myers' algorithm in 64-bit blocks; n > 0. */
static int64_t levenshtein(const int64_t *h, int64_t m, const int64_t *r, int64_t n)
{
    int64_t words = (n + 63) / 64, score = n;
    uint64_t *plus = scratch(2 * words, sizeof *plus), *minus = plus + words;
    for (int64_t w = 0; w < words; w++) plus[w] = ~UINT64_C(0), minus[w] = 0;
    for (int64_t i = 0; i < m; i++) {
        int carry = 1;
        for (int64_t w = 0; w < words; w++) {
            int bits = w == words - 1 ? (int)(n - 64 * w) : 64;
            uint64_t eq = 0, pv = plus[w], mv = minus[w];
            for (int l = 0; l < bits; l++) eq |= (uint64_t)(r[64 * w + l] == h[i]) << l;
#if defined(V_negative_carry_lost)
            uint64_t plus_in = carry > 0, minus_in = 0;
#else
            uint64_t plus_in = carry > 0, minus_in = carry < 0;
#endif
            uint64_t xv = eq | mv;
            eq |= minus_in;
            uint64_t xh = (((eq & pv) + pv) ^ pv) | eq;
            uint64_t ph = mv | ~(xh | pv), mh = pv & xh;
            carry = (int)(ph >> (bits - 1) & 1) - (int)(mh >> (bits - 1) & 1);
            ph = ph << 1 | plus_in;
            mh = mh << 1 | minus_in;
            plus[w] = mh | ~(xv | ph);
            minus[w] = ph & xv;
        }
        score += carry;
    }
    free(plus);
    return score;
}

#elif defined(V_band_never_grows)

static int64_t levenshtein(const int64_t *h, int64_t m, const int64_t *r, int64_t n)
{
    int64_t *row = scratch(n + 1, sizeof *row), far = m + n + 1;
    volatile int64_t band = m > n ? m - n : n - m;
    for (;; band *= 2) {
        int64_t k = band;
        for (int64_t j = 0; j <= n; j++) row[j] = j <= k ? j : far;
        for (int64_t i = 1; i <= m; i++) {
            int64_t lo = i - k > 1 ? i - k : 1, hi = i + k < n ? i + k : n;
            int64_t diagonal = row[lo - 1];
            row[lo - 1] = i <= k ? i : far;
            for (int64_t j = lo; j <= hi; j++) {
                int64_t best = diagonal + (h[i - 1] != r[j - 1]);
                diagonal = row[j];
                if (row[j] + 1 < best) best = row[j] + 1;
                if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
                row[j] = best;
            }
        }
        if (row[n] <= k) break;
    }
    int64_t d = row[n];
    free(row);
    return d;
}

#else

#if defined(V_uint8_cells)
typedef uint8_t cell;
#else
typedef int64_t cell;
#endif
#if defined(V_tokens32)
typedef uint32_t token;
#else
typedef int64_t token;
#endif

static int64_t levenshtein(const int64_t *h, int64_t m, const int64_t *r, int64_t n)
{
#if defined(V_trim_affixes)
    while (m > 0 && n > 0 && *h == *r) h++, r++, m--, n--;
    while (m > 0 && n > 0 && h[m - 1] == r[n - 1]) m--, n--;
    if (n > m) {
        const int64_t *p = h;
        int64_t len = m;
        h = r, m = n, r = p, n = len;
    }
#endif
    cell *row = scratch(n + 1, sizeof *row);
    for (int64_t j = 0; j <= n; j++) row[j] = (cell)j;
    for (int64_t i = 1; i <= m; i++) {
        int64_t diagonal = row[0];
        row[0] = (cell)i;
        for (int64_t j = 1; j <= n; j++) {
            int64_t best = diagonal + ((token)h[i - 1] != (token)r[j - 1]);
            diagonal = row[j];
            if (row[j] + 1 < best) best = row[j] + 1;
            if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
            row[j] = (cell)best;
        }
    }
    int64_t d = row[n];
    free(row);
    return d;
}

#endif

void edit_distance_padded(const int64_t *hyps, const int64_t *refs, const int64_t *hyp_len,
                          const int64_t *ref_len, float *out, int64_t batch, int64_t hyp_width,
                          int64_t ref_width, int normalized)
{
    for (int64_t b = 0; b < batch; b++) {
        const int64_t *h = hyps + b * hyp_width, *r = refs + b * ref_width;
        int64_t m = hyp_len[b], n = ref_len[b];
#if defined(V_length_from_padding)
        m = hyp_width;
        while (m > 0 && h[m - 1] == 0) m--;
#endif
        float d = (float)(m == 0 ? n : n == 0 ? m : levenshtein(h, m, r, n));
#if defined(V_normalise_by_longer)
        out[b] = normalized ? d / (float)(m > n ? m : n) : d;
#else
        out[b] = normalized ? d / (float)n : d;
#endif
    }
}
