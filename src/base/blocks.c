#include "base/blocks.h"

#include "base/extents.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_COUNT = 48 };

/* A block of the first size is kept for one of its own size, and one of the second is an extent. */
#if defined(__SANITIZE_ADDRESS__)
static const size_t LARGE = SIZE_MAX, EXTENT = SIZE_MAX; /* reuse would hide use after free */
#else
static const size_t LARGE = (size_t)32 << 10, EXTENT = (size_t)3 << 20;
#endif

atomic_int memory_shortages;

typedef struct {
    void *block;
    size_t size;
} Spare;

/* Oldest first: the newest is the likeliest to be in a cache. */
static Spare spares[SPARE_COUNT];
static int spare_count;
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

static void *try_alloc(size_t size)
{
    if (size >= EXTENT) return extent_alloc(size);
    void *block = take_spare(size_class(size));
    return block ? block : malloc(size_class(size));
}

static void *block_alloc(size_t size)
{
    if (size < LARGE) return malloc(size);
    if (size > PTRDIFF_MAX / 2) return NULL;
    void *block = try_alloc(size);
    if (block) return block;
    pthread_mutex_lock(&lock);
    while (spare_count > 0) free(remove_spare(0));
    pthread_mutex_unlock(&lock);
    extents_release();
    return try_alloc(size);
}

bool block_needs_pages(size_t size)
{
    return size >= EXTENT && !extent_is_spare(size);
}

void block_free(void *block, size_t size)
{
    if (!block || size < LARGE) {
        free(block);
        return;
    }
    if (size >= EXTENT) {
        extent_free(block, size);
        return;
    }
    size = size_class(size);
    pthread_mutex_lock(&lock);
    if (spare_count == SPARE_COUNT) free(remove_spare(0));
    spares[spare_count++] = (Spare){block, size};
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
