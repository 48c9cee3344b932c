/* Stores that bypass the caches. An ordinary store first reads its line from memory, which for an output too
 * large to stay cached is a third of a copy's traffic. A kernel fills a stage, then streams it out. */
#pragma once

#include "simd/vector.h"

/* Small enough that the loads for the next stage overlap the stores of this one. */
enum { STAGE_BYTES = 4096 };

/* Whether a kernel that reads and writes this many bytes in all should stream. Arm cores decide that alone.
 */
static inline bool worth_streaming(int64_t bytes)
{
#if defined(__x86_64__)
    return bytes >= (int64_t)48 << 20;
#else
    (void)bytes;
    return false;
#endif
}

ALWAYS_INLINE void stream_vector(void *aligned, VecU8 vector)
{
#if defined(__AVX512F__)
    _mm512_stream_si512(aligned, (__m512i)vector);
#elif defined(__AVX2__)
    _mm256_stream_si256(aligned, (__m256i)vector);
#elif defined(__x86_64__)
    _mm_stream_si128(aligned, (__m128i)vector);
#else
    store_vector(aligned, vector);
#endif
}

/* memcpy. The thread must call finish_streaming before another one reads the bytes. */
static inline void stream_bytes(void *destination, const void *source, int64_t count)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    int64_t head = min_i64(count, (int64_t)(-(uintptr_t)to % CACHE_LINE));
    int64_t tail = (count - head) % CACHE_LINE;
    if (head) memcpy(to, from, (size_t)head);
    for (int64_t i = head; i < count - tail; i += VECTOR_BYTES) stream_vector(to + i, load_vector(from + i));
    if (tail) memcpy(to + count - tail, from + count - tail, (size_t)tail);
}

static inline void finish_streaming(void)
{
#if defined(__x86_64__)
    _mm_sfence();
#endif
}
