#include "timing/pages.h"

#include <sys/mman.h>

static const size_t HUGE_PAGE = (size_t)2 << 20;

char *pages_map(Pages *pages, size_t bytes)
{
    size_t size = bytes + 2 * HUGE_PAGE;
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    *pages = (Pages){mapping, size};
    madvise(mapping, size, MADV_HUGEPAGE);
    return mapping + -(uintptr_t)mapping % HUGE_PAGE;
}

void pages_unmap(Pages *pages)
{
    if (pages->mapping) munmap(pages->mapping, pages->size);
    *pages = (Pages){0};
}
