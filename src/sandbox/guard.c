#include "sandbox/guard.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A guard is wide enough to stop an access that is off by a whole row. It takes address space only. */
static const size_t GUARD_BYTES = (size_t)8 << 20;
enum { MARGIN_BYTES = 256, MOST_SKEW = 8, HUGE_ARENA_BYTES = 4 << 20 };

GuardedBuffer guarded_buffers[MAX_GUARDED];
int guarded_count;

static size_t whole_pages(size_t bytes)
{
    return (size_t)round_up((int64_t)bytes, sysconf(_SC_PAGESIZE));
}

bool arena_map(Arena *arena, size_t capacity)
{
    capacity = whole_pages(capacity);
    char *mapping = mmap(NULL, capacity + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return false;
    *arena = (Arena){mapping + GUARD_BYTES, capacity};
    /* A small buffer would pay for zeroing a whole huge page. */
    if (capacity >= HUGE_ARENA_BYTES) madvise(arena->start, capacity, MADV_HUGEPAGE);
    return mprotect(arena->start, capacity, PROT_READ | PROT_WRITE) == 0;
}

void arena_unmap(Arena *arena)
{
    if (arena->start) munmap(arena->start - GUARD_BYTES, arena->capacity + 2 * GUARD_BYTES);
    *arena = (Arena){0};
}

size_t guard_capacity(const GuardedBuffer *buffer, size_t alignment)
{
    return buffer->bytes + buffer->overread + MOST_SKEW * alignment + MARGIN_BYTES;
}

static size_t margin_before(const GuardedBuffer *buffer)
{
    return (size_t)min_i64(MARGIN_BYTES, buffer->data - buffer->arena->start);
}

static size_t margin_after(const GuardedBuffer *buffer)
{
    const Arena *arena = buffer->arena;
    return (size_t)min_i64(MARGIN_BYTES + (int64_t)buffer->overread,
                           arena->start + arena->capacity - (buffer->data + buffer->bytes));
}

void guard_place(GuardedBuffer *buffer, Placement placement, size_t alignment, size_t skew)
{
    size_t offset = placement == PLACE_MISALIGNED ? skew % MOST_SKEW * alignment : 0;
    if (placement == PLACE_AT_END)
        offset = (buffer->arena->capacity - buffer->bytes - buffer->overread) / alignment * alignment;
    buffer->data = buffer->arena->start + offset;
    memset(buffer->data - margin_before(buffer), buffer->poison, margin_before(buffer));
    memset(buffer->data + buffer->bytes, buffer->poison, margin_after(buffer));
    if (buffer->is_strided) memset(buffer->data, buffer->poison, buffer->bytes);
}

void guard_watch_padding(const GuardedBuffer *buffer, bool is_watched)
{
    typedef void Marker(const void *start, size_t bytes);
    static Marker *poison, *unpoison;
    static bool has_looked;
    if (!has_looked) {
        poison = (Marker *)dlsym(RTLD_DEFAULT, "__asan_poison_memory_region");
        unpoison = (Marker *)dlsym(RTLD_DEFAULT, "__asan_unpoison_memory_region");
        has_looked = true;
    }
    const char *end = buffer->data + buffer->bytes + buffer->overread;
    size_t padding = (size_t)(buffer->arena->start + buffer->arena->capacity - end);
    if (poison && unpoison && padding > 0 && padding < MOST_ALIGNMENT)
        (is_watched ? poison : unpoison)(end, padding);
}

bool guard_protect(GuardedBuffer *buffer, bool is_protected)
{
    /* An emulator may refuse to protect no bytes. */
    if (buffer->is_protected == is_protected || buffer->bytes == 0) return true;
    size_t used = whole_pages((size_t)(buffer->data - buffer->arena->start) + buffer->bytes);
    if (mprotect(buffer->arena->start, used, is_protected ? PROT_READ : PROT_READ | PROT_WRITE) != 0)
        return false;
    buffer->is_protected = is_protected;
    return true;
}

static const char *find_other_byte(const char *data, size_t count, unsigned char byte)
{
    if (count == 0 || ((unsigned char)data[0] == byte && memcmp(data, data + 1, count - 1) == 0)) return NULL;
    while ((unsigned char)*data == byte) data++;
    return data;
}

const char *guard_find_damage(const GuardedBuffer *buffer)
{
    const char *damage = NULL;
    if (buffer->is_strided && !buffer->is_protected) {
        strides_fill(&buffer->strides, buffer->data, buffer->item_size, buffer->poison);
        damage = find_other_byte(buffer->data, buffer->bytes, buffer->poison);
    }
    if (!damage) damage = find_other_byte(buffer->data + buffer->bytes, margin_after(buffer), buffer->poison);
    for (size_t i = 1, count = margin_before(buffer); i <= count && !damage; i++)
        if ((unsigned char)*(buffer->data - i) != buffer->poison) damage = buffer->data - i;
    return damage;
}

static void describe_strided(const GuardedBuffer *buffer, int64_t offset, char *text, size_t size)
{
    const Strides *strides = &buffer->strides;
    int last = strides->shape.rank - 1;
    Shape index;
    if (strides_locate(strides, offset, &index) == 0) {
        snprintf(text, size, "changed its input %s: it wrote to element %s", buffer->name,
                 shape_text(&index).text);
    } else if (strides->stride[last] != 1 || index.size[last] < strides->shape.size[last] - 1) {
        snprintf(text, size, "wrote the gap after element %s of %s", shape_text(&index).text, buffer->name);
    } else if (last == 1) {
        snprintf(text, size, "wrote the padding after row %lld of %s", (long long)index.size[0],
                 buffer->name);
    } else {
        index.rank = last;
        snprintf(text, size, "wrote the padding after row %s of %s", shape_text(&index).text, buffer->name);
    }
}

static void describe_outside(const GuardedBuffer *buffer, long long index, const char *verb, char *text,
                             size_t size)
{
    long long item = buffer->item_size, count = (long long)buffer->bytes / item;
    long long distance = index < 0 ? -index : index - count + 1;
    char allowance[64] = "";
    if (index > 0 && buffer->overread)
        snprintf(allowance, sizeof allowance, "; its `overread` allows %zu bytes to be read",
                 buffer->overread);
    snprintf(text, size, "%s out of bounds, %lld element%s (%lld byte%s) %s of %s: index %lld of %lld%s",
             verb, distance, distance == 1 ? "" : "s", distance * item, distance * item == 1 ? "" : "s",
             index < 0 ? "before the start" : "past the end", buffer->name, index, count, allowance);
}

bool guard_describe(const GuardedBuffer *buffer, const char *address, const char *verb, char *text,
                    size_t size)
{
    const Arena *arena = buffer->arena;
    if (address < arena->start - GUARD_BYTES || address >= arena->start + arena->capacity + GUARD_BYTES)
        return false;
    long long offset = address - buffer->data, item = buffer->item_size;
    long long index = offset >= 0 ? offset / item : -divide_up(-offset, item);
    if (offset < 0 || offset >= (long long)buffer->bytes) {
        describe_outside(buffer, index, verb, text, size);
    } else if (buffer->is_strided) {
        describe_strided(buffer, index, text, size);
    } else {
        snprintf(text, size, "changed its input %s: it wrote to element %lld", buffer->name, index);
    }
    return true;
}
