#include "native/heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A sanitizer follows frame pointers to say who allocated a block. */
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

/* A reservation that is hardly touched must not become resident. */
static const size_t MOST_POISONED_BYTES = (size_t)1 << 24;

static atomic_int poison = NO_POISON;

void heap_poison(int byte)
{
    poison = byte;
    /* glibc fills new blocks with the complement of this byte, and freed ones with the byte. */
    mallopt(M_PERTURB, byte == NO_POISON ? 0 : 0x100 | (byte ^ 0xff));
}

int64_t heap_live_bytes(void)
{
    static size_t (*count)(void);
    static bool has_looked;
    if (!has_looked) count = (size_t(*)(void))dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    has_looked = true;
    return count ? (int64_t)count() : 0;
}

/* A preloaded allocator need not have malloc_usable_size, and the C library's knows nothing of its blocks. */
static bool knows_sizes(void)
{
    static atomic_int answer = -1;
    if (answer < 0) {
        Dl_info allocator, measurer;
        answer = dladdr((void *)malloc, &allocator) && dladdr((void *)malloc_usable_size, &measurer) &&
                 allocator.dli_fbase == measurer.dli_fbase;
    }
    return answer;
}

/* The padding after a block is poisoned too, since realloc may hand it out. */
static void *poison_from(void *block, size_t start, size_t size)
{
    int byte = poison;
    if (!block || byte == NO_POISON) return block;
    size_t end = knows_sizes() ? malloc_usable_size(block) : size;
    if (end > start)
        memset((char *)block + start, byte,
               end - start < MOST_POISONED_BYTES ? end - start : MOST_POISONED_BYTES);
    return block;
}

static void *hook_malloc(size_t size)
{
    KEEP_FRAME();
    return poison_from(malloc(size), 0, size);
}

static void *hook_realloc(void *block, size_t size)
{
    size_t kept = 0;
    if (block) kept = poison != NO_POISON && knows_sizes() ? malloc_usable_size(block) : SIZE_MAX;
    return poison_from(realloc(block, size), kept, size);
}

static void *hook_aligned_alloc(size_t alignment, size_t size)
{
    return poison_from(aligned_alloc(alignment, size), 0, size);
}

static void *hook_memalign(size_t alignment, size_t size)
{
    return poison_from(memalign(alignment, size), 0, size);
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    int status = posix_memalign(block, alignment, size);
    if (status == 0) poison_from(*block, 0, size);
    return status;
}

static void *(*global_new)(size_t), *(*global_new_array)(size_t);

/* These blocks need not have come from malloc. */
static void *poison_new(void *block, size_t size)
{
    int byte = poison;
    return byte == NO_POISON ? block
                             : memset(block, byte, size < MOST_POISONED_BYTES ? size : MOST_POISONED_BYTES);
}

static void *hook_new(size_t size)
{
    KEEP_FRAME();
    return poison_new(global_new(size), size);
}

static void *hook_new_array(size_t size)
{
    KEEP_FRAME();
    return poison_new(global_new_array(size), size);
}

int heap_hooks(Hook *hooks)
{
    static const Hook all[MOST_HEAP_HOOKS] = {
        HOOK("malloc", hook_malloc),
        HOOK("realloc", hook_realloc),
        HOOK("aligned_alloc", hook_aligned_alloc),
        HOOK("memalign", hook_memalign),
        HOOK("posix_memalign", hook_posix_memalign),
        HOOK("_Znwm", hook_new),
        HOOK("_Znam", hook_new_array),
    };
    memcpy(hooks, all, sizeof all);
    /* The C++ library's `new` calls the hook of malloc. A preloaded one does not, and needs the last two. */
    global_new = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "_Znwm");
    global_new_array = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "_Znam");
    return global_new && global_new_array ? MOST_HEAP_HOOKS : MOST_HEAP_HOOKS - 2;
}
