#include "bind/allocator.h"

#include "base/blocks.h"

#include <stdlib.h>

/* The collector frees in bursts, far more than malloc keeps ready; a tiny call then spent most of its time
 * in malloc. Under AddressSanitizer nothing is kept, as reuse would hide a use after free. */
#if defined(__SANITIZE_ADDRESS__)
enum { STEP = 1, MOST_KEPT = 0 };
#else
enum { STEP = 16, MOST_KEPT = 4096 };
#endif
enum { SMALL = 512 };

typedef struct Spare {
    struct Spare *next;
} Spare;

static struct {
    Spare *first;
    int count;
} spares[SMALL / STEP + 1];

static size_t size_class(size_t size)
{
    return (size + STEP - 1) / STEP;
}

static void release(void *block, size_t size)
{
    if (size > SMALL || spares[size_class(size)].count == MOST_KEPT) {
        block_free(block, size);
        return;
    }
    Spare *spare = block;
    spare->next = spares[size_class(size)].first;
    spares[size_class(size)].first = spare;
    spares[size_class(size)].count++;
}

/* After a refusal Lua collects its garbage and asks again. If that succeeds, there was no shortage. */
static void *resize(void *block, size_t old_size, size_t new_size)
{
    static size_t refused_size;
    void *resized = block_resize(block, old_size, new_size);
    if (!resized) memory_shortages++;
    if (resized && new_size == refused_size) memory_shortages--;
    refused_size = resized ? 0 : new_size;
    return resized;
}

void *allocate_for_lua(void *unused, void *block, size_t old_size, size_t new_size)
{
    (void)unused;
    if (new_size == 0) {
        if (block) release(block, old_size);
        return NULL;
    }
    if (new_size > SMALL) return resize(block, old_size, new_size);
    size_t class = size_class(new_size);
    Spare *spare = spares[class].first;
    if (block || !spare) return resize(block, old_size, class * STEP);
    spares[class].first = spare->next;
    spares[class].count--;
    return spare;
}
