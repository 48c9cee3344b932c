#include "base/blocks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SPARE_COUNT = 24 };

#if defined(__SANITIZE_ADDRESS__)
static const size_t LARGE = SIZE_MAX; /* reuse would hide use after free */
#else
static const size_t LARGE = (size_t)32 << 10;
#endif
static const size_t HUGE_PAGES_FROM = (size_t)4 << 20;
static const size_t MOST_SPARE_BYTES = (size_t)1 << 30;

atomic_int memory_shortages;

typedef struct {
    void *block;
    size_t size;
} Spare;

/* Oldest first: the newest is the likeliest to be in a cache. */
static Spare spares[SPARE_COUNT];
static int spare_count;
static size_t spare_bytes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Rounds up by at most an eighth, so that blocks of similar sizes can stand in for each other. */
static size_t size_class(size_t size)
{
    size_t step = (size_t)1 << (60 - __builtin_clzll(size));
    return (size + step - 1) & ~(step - 1);
}

static void *remove_spare(int index)
{
    void *block = spares[index].block;
    spare_bytes -= spares[index].size;
    spare_count--;
    memmove(&spares[index], &spares[index + 1], (size_t)(spare_count - index) * sizeof(Spare));
    return block;
}

static void *take_spare(size_t size)
{
    void *block = NULL;
    pthread_mutex_lock(&lock);
    for (int i = spare_count - 1; i >= 0 && !block; i--)
        if (spares[i].size == size) block = remove_spare(i);
    pthread_mutex_unlock(&lock);
    return block;
}

static void *fresh_block(size_t size)
{
    void *block = malloc(size);
    if (!block) {
        pthread_mutex_lock(&lock);
        while (spare_count > 0) free(remove_spare(0));
        pthread_mutex_unlock(&lock);
        block = malloc(size);
    }
    if (block && size >= HUGE_PAGES_FROM) {
        size_t into_page = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)block - into_page, size + into_page, MADV_HUGEPAGE);
    }
    return block;
}

static void *block_alloc(size_t size)
{
    if (size < LARGE) return malloc(size);
    if (size > PTRDIFF_MAX / 2) return NULL;
    void *block = take_spare(size_class(size));
    return block ? block : fresh_block(size_class(size));
}

void block_free(void *block, size_t size)
{
    if (!block || size < LARGE || size > MOST_SPARE_BYTES) {
        free(block);
        return;
    }
    size = size_class(size);
    pthread_mutex_lock(&lock);
    while (spare_count == SPARE_COUNT || spare_bytes + size > MOST_SPARE_BYTES) free(remove_spare(0));
    spares[spare_count++] = (Spare){block, size};
    spare_bytes += size;
    pthread_mutex_unlock(&lock);
}

void *block_resize(void *block, size_t old_size, size_t new_size)
{
    if (!block) return block_alloc(new_size);
    if (old_size < LARGE && new_size < LARGE) return realloc(block, new_size);
    void *moved = block_alloc(new_size);
    if (!moved) return NULL;
    memcpy(moved, block, old_size < new_size ? old_size : new_size);
    block_free(block, old_size);
    return moved;
}

/* The block and its size are noted just before the aligned address. */
void *scratch_alloc(size_t size)
{
    if (size > PTRDIFF_MAX / 2) return NULL;
    size += sizeof(Spare) + CACHE_LINE;
    char *block = block_alloc(size);
    if (!block) {
        memory_shortages++;
        return NULL;
    }
    char *scratch = block + sizeof(Spare);
    scratch += -(uintptr_t)scratch % CACHE_LINE;
    ((Spare *)scratch)[-1] = (Spare){block, size};
    return scratch;
}

void scratch_free(void *scratch)
{
    if (!scratch) return;
    Spare note = ((Spare *)scratch)[-1];
    block_free(note.block, note.size);
}
