#include "sandbox/guard.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A guard is wide enough to stop an access that is off by a whole row. It takes address space only. */
static const size_t GUARD_BYTES = (size_t)8 << 20;
enum { MARGIN_BYTES = 256, MOST_SKEW = 8 };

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
    return mprotect(arena->start, capacity, PROT_READ | PROT_WRITE) == 0;
}

void arena_unmap(Arena *arena)
{
    if (arena->start) munmap(arena->start - GUARD_BYTES, arena->capacity + 2 * GUARD_BYTES);
    *arena = (Arena){0};
}

size_t guard_capacity(size_t bytes, size_t alignment)
{
    return bytes + MOST_SKEW * alignment + MARGIN_BYTES;
}

static size_t margin_before(const GuardedBuffer *buffer)
{
    return (size_t)min_i64(MARGIN_BYTES, buffer->data - buffer->arena->start);
}

static size_t margin_after(const GuardedBuffer *buffer)
{
    const Arena *arena = buffer->arena;
    return (size_t)min_i64(MARGIN_BYTES, arena->start + arena->capacity - (buffer->data + buffer->bytes));
}

void guard_place(GuardedBuffer *buffer, Placement placement, size_t alignment, size_t skew)
{
    size_t offset = placement == PLACE_ASKEW ? skew % MOST_SKEW * alignment : 0;
    if (placement == PLACE_AT_END) offset = (buffer->arena->capacity - buffer->bytes) / alignment * alignment;
    buffer->data = buffer->arena->start + offset;
    memset(buffer->data - margin_before(buffer), buffer->poison, margin_before(buffer));
    memset(buffer->data + buffer->bytes, buffer->poison, margin_after(buffer));
}

bool guard_protect(GuardedBuffer *buffer, bool is_protected)
{
    /* An emulator may refuse to protect no bytes. */
    if (buffer->is_protected == is_protected || buffer->bytes == 0) return true;
    size_t used = whole_pages((size_t)(buffer->data - buffer->arena->start) + buffer->bytes);
    buffer->is_protected = is_protected;
    return mprotect(buffer->arena->start, used, is_protected ? PROT_READ : PROT_READ | PROT_WRITE) == 0;
}

const char *guard_find_damage(const GuardedBuffer *buffer)
{
    const unsigned char *data = (const unsigned char *)buffer->data;
    for (size_t i = 0, count = margin_after(buffer); i < count; i++)
        if (data[buffer->bytes + i] != buffer->poison) return buffer->data + buffer->bytes + i;
    for (size_t i = 1, count = margin_before(buffer); i <= count; i++)
        if (*(data - i) != buffer->poison) return buffer->data - i;
    return NULL;
}

bool guard_describe(const GuardedBuffer *buffer, const char *address, const char *verb, char *text,
                    size_t size)
{
    const Arena *arena = buffer->arena;
    if (address < arena->start - GUARD_BYTES || address >= arena->start + arena->capacity + GUARD_BYTES)
        return false;
    long long offset = address - buffer->data, item = buffer->item_size;
    long long count = (long long)buffer->bytes / item;
    long long index = offset >= 0 ? offset / item : -divide_up(-offset, item);
    if (index >= 0 && index < count) {
        snprintf(text, size, "changed its input %s: it wrote to element %lld", buffer->name, index);
        return true;
    }
    long long distance = index < 0 ? -index : index - count + 1;
    snprintf(text, size, "%s out of bounds, %lld element%s (%lld byte%s) %s of %s: index %lld of %lld", verb,
             distance, distance == 1 ? "" : "s", distance * item, distance * item == 1 ? "" : "s",
             index < 0 ? "before the start" : "past the end", buffer->name, index, count);
    return true;
}
