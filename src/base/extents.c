#include "base/extents.h"

#include <pthread.h>
#include <sys/mman.h>

enum { MOST_SPARES = 64, HUGE_PAGE = 2 << 20 };
static const size_t MOST_SPARE_BYTES = (size_t)1 << 30;

typedef struct {
    char *start;
    size_t size;
} Extent;

/* No two are adjacent. */
static Extent spares[MOST_SPARES];
static int spare_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t whole_pages(size_t size)
{
    return (size_t)round_up((int64_t)size, HUGE_PAGE);
}

static Extent remove_spare(int index)
{
    Extent removed = spares[index];
    spares[index] = spares[--spare_count];
    return removed;
}

static void unmap_spare(int index)
{
    Extent removed = remove_spare(index);
    munmap(removed.start, removed.size);
}

/* The smallest that is large enough, or else the largest; -1 if there are none. */
static int best_spare(size_t size)
{
    int best = spare_count - 1;
    for (int i = 0; i < spare_count; i++) {
        size_t own = spares[i].size, other = spares[best].size;
        if (other >= size ? own >= size && own < other : own > other) best = i;
    }
    return best;
}

/* NULL if it cannot grow, as when it was joined from two mappings. */
static void *take_spare(int index, size_t size)
{
    Extent spare = remove_spare(index);
    if (spare.size > size) spares[spare_count++] = (Extent){spare.start + size, spare.size - size};
    if (spare.size >= size) return spare.start;
    void *grown = mremap(spare.start, spare.size, size, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED) munmap(spare.start, spare.size);
    return grown == MAP_FAILED ? NULL : grown;
}

void *extent_alloc(size_t size)
{
    size = whole_pages(size);
    pthread_mutex_lock(&lock);
    void *block = spare_count > 0 ? take_spare(best_spare(size), size) : NULL;
    pthread_mutex_unlock(&lock);
    if (block) return block;
    block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return NULL;
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

static size_t spare_bytes(void)
{
    size_t bytes = 0;
    for (int i = 0; i < spare_count; i++) bytes += spares[i].size;
    return bytes;
}

void extent_free(void *block, size_t size)
{
    Extent freed = {block, whole_pages(size)};
    pthread_mutex_lock(&lock);
    for (int i = spare_count - 1; i >= 0; i--) {
        bool is_before = spares[i].start + spares[i].size == freed.start;
        if (!is_before && spares[i].start != freed.start + freed.size) continue;
        Extent neighbour = remove_spare(i);
        freed = (Extent){is_before ? neighbour.start : freed.start, freed.size + neighbour.size};
    }
    spares[spare_count++] = freed;
    while (spare_count == MOST_SPARES || spare_bytes() > MOST_SPARE_BYTES) unmap_spare(best_spare(0));
    pthread_mutex_unlock(&lock);
}

bool extent_is_spare(size_t size)
{
    pthread_mutex_lock(&lock);
    bool is_spare = spare_count > 0 && spares[best_spare(size)].size >= size;
    pthread_mutex_unlock(&lock);
    return is_spare;
}

void extents_release(void)
{
    pthread_mutex_lock(&lock);
    while (spare_count > 0) unmap_spare(0);
    pthread_mutex_unlock(&lock);
}
