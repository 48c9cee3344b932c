#include "native/heap.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A reservation that is hardly touched must not become resident. */
static const size_t MOST_POISONED_BYTES = (size_t)1 << 24;

static atomic_int poison = NO_POISON;

void heap_poison(int byte)
{
    poison = byte;
    /* glibc fills new blocks with the complement of this byte, and freed ones with the byte. */
    mallopt(M_PERTURB, byte == NO_POISON ? 0 : 0x100 | (byte ^ 0xff));
}

static void *poison_from(void *block, size_t start)
{
    int byte = poison;
    if (!block || byte == NO_POISON) return block;
    size_t end = malloc_usable_size(block);
    if (end > start + MOST_POISONED_BYTES) end = start + MOST_POISONED_BYTES;
    if (end > start) memset((char *)block + start, byte, end - start);
    return block;
}

static void *hook_malloc(size_t size)
{
    /* A sanitizer follows frame pointers to say who allocated a block. This makes the hook keep one. */
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    return poison_from(malloc(size), 0);
}

static void *hook_realloc(void *block, size_t size)
{
    size_t kept = block ? malloc_usable_size(block) : 0;
    return poison_from(realloc(block, size), kept);
}

static void *hook_aligned_alloc(size_t alignment, size_t size)
{
    return poison_from(aligned_alloc(alignment, size), 0);
}

static void *hook_memalign(size_t alignment, size_t size)
{
    return poison_from(memalign(alignment, size), 0);
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    int status = posix_memalign(block, alignment, size);
    if (status == 0) poison_from(*block, 0);
    return status;
}

const Hook heap_hooks[HEAP_HOOK_COUNT] = {
    HOOK("malloc", hook_malloc),
    HOOK("realloc", hook_realloc),
    HOOK("aligned_alloc", hook_aligned_alloc),
    HOOK("memalign", hook_memalign),
    HOOK("posix_memalign", hook_posix_memalign),
};
