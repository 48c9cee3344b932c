/* Buffers between inaccessible pages, so that a kernel's stray access faults, with no rebuild.
 *
 * A buffer can touch only one of its two guards, so a kernel is run with each placement. The same slot of
 * consecutive calls gets the same memory, which exposes results cached by address. */
#pragma once

#include "sandbox/strides.h"

enum { MAX_GUARDED = 128, MOST_ALIGNMENT = 4096 };

typedef enum {
    PLACE_AT_START,   /* on a page boundary, just after a guard */
    PLACE_AT_END,     /* just before a guard */
    PLACE_MISALIGNED, /* aligned to no more than was promised */
} Placement;

/* A mapping with guards at both ends. Whoever made it unmaps it, once nothing points into it. */
typedef struct {
    char *start;
    size_t capacity;
} Arena;

typedef struct {
    char name[64];
    Arena *arena;
    char *data;
    size_t bytes;    /* from the first element to the last, gaps included */
    size_t overread; /* bytes after those that the kernel may read */
    int item_size;
    unsigned char poison; /* fills the margins and the gaps */
    bool is_protected;
    bool is_strided;
    Strides strides;
} GuardedBuffer;

bool arena_map(Arena *arena, size_t capacity);
void arena_unmap(Arena *arena);

/* The capacity that any placement of a buffer needs. */
size_t guard_capacity(const GuardedBuffer *buffer, size_t alignment);

/* Sets buffer->data and poisons the margins and gaps. `skew` is how many times `alignment` a misaligned
 * buffer starts past a page boundary. */
void guard_place(GuardedBuffer *buffer, Placement placement, size_t alignment, size_t skew);

/* An aligned buffer cannot always end at its guard. Where AddressSanitizer is loaded, it watches the bytes
 * between the two until it is told to stop. */
void guard_watch_padding(const GuardedBuffer *buffer, bool is_watched);

/* Makes writes to the buffer fault, or allows them again. False if the system has no memory for that. */
bool guard_protect(GuardedBuffer *buffer, bool is_protected);

/* A byte of the margins or gaps that was overwritten, or NULL. A strided buffer loses its elements. */
const char *guard_find_damage(const GuardedBuffer *buffer);

/* Words for an access to `address`, if it is in or near the buffer; false if not. */
bool guard_describe(const GuardedBuffer *buffer, const char *address, const char *verb, char *text,
                    size_t size);

/* The buffers of the call in progress, for the crash handler. */
extern GuardedBuffer guarded_buffers[MAX_GUARDED];
extern int guarded_count;
