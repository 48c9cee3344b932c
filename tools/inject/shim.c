/* Preloaded into opsh, this makes the Nth call of one kind fail. INJECT is "FAULT N FILE"; the calls of all
 * of opsh's processes are counted in FILE. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum { NONE, MEMORY, SYSTEM, READ, WRITE } Kind;
typedef enum { ONCE, LASTING, FATAL } Effect;

static const struct {
    const char *name;
    Kind kind;
    Effect effect;
} faults[] = {
    {"memory", MEMORY, ONCE}, {"no-memory", MEMORY, LASTING}, {"system", SYSTEM, ONCE}, {"read", READ, ONCE},
    {"write", WRITE, ONCE},   {"full-disk", WRITE, LASTING},  {"kill", WRITE, FATAL},
};

static Kind chosen_kind;
static Effect effect;
static long chosen_call;
static atomic_long *calls;
static atomic_bool has_struck;
static _Thread_local size_t refused_size __attribute__((tls_model("initial-exec")));

/* Counts afresh, for a script that tries every N by itself. Returns the old count. */
long inject_at(long call);
long inject_at(long call)
{
    chosen_call = call;
    has_struck = false;
    refused_size = 0;
    return atomic_exchange(calls, 0);
}

__attribute__((constructor)) static void read_plan(void)
{
    char name[16], call[24], path[256];
    const char *plan = getenv("INJECT");
    if (!plan || sscanf(plan, "%15s %23s %255[^\n]", name, call, path) != 3) abort();
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (ftruncate(file, sizeof *calls) != 0) abort();
    calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    unsetenv("LD_PRELOAD");
    chosen_call = strtol(call, NULL, 10);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (strcmp(faults[i].name, name) != 0) continue;
        effect = faults[i].effect;
        chosen_kind = faults[i].kind;
    }
}

static bool fails(Kind kind, int cause)
{
    if (kind != chosen_kind) return false;
    if (++*calls != chosen_call && !(has_struck && effect == LASTING)) return false;
    if (effect == FATAL) raise(SIGKILL);
    has_struck = true;
    errno = cause;
    return true;
}

/* Lua and opsh both ask again after freeing what they can, which would hide a single failure. */
static bool fails_to_allocate(size_t size)
{
    bool is_refused = fails(MEMORY, ENOMEM) || (size > 0 && size == refused_size);
    refused_size = is_refused ? size : 0;
    if (is_refused) errno = ENOMEM;
    return is_refused;
}

/* The C library reads for a stream by calls of its own, which cannot be interposed. */
static size_t mark_failed(FILE *stream)
{
    stream->_flags |= _IO_ERR_SEEN;
    return 0;
}

#define INTERPOSE(type, name, parameters, arguments, is_failing, failure) \
    type name parameters                                                  \
    {                                                                     \
        static __typeof__(name) *real;                                    \
        if (!real) real = dlsym(RTLD_NEXT, #name);                        \
        return (is_failing) ? (failure) : real arguments;                 \
    }

/* clang-format off */
INTERPOSE(void *, malloc, (size_t size), (size), fails_to_allocate(size), NULL)
INTERPOSE(void *, calloc, (size_t count, size_t size), (count, size), fails_to_allocate(count * size), NULL)
INTERPOSE(void *, realloc, (void *block, size_t size), (block, size), size && fails_to_allocate(size), NULL)

INTERPOSE(pid_t, fork, (void), (), fails(SYSTEM, EAGAIN), -1)
INTERPOSE(int, pipe2, (int ends[2], int flags), (ends, flags), fails(SYSTEM, EMFILE), -1)
INTERPOSE(int, memfd_create, (const char *name, unsigned flags), (name, flags), fails(SYSTEM, EMFILE), -1)
INTERPOSE(int, mprotect, (void *start, size_t size, int rights), (start, size, rights), fails(SYSTEM, ENOMEM), -1)
INTERPOSE(void *, mmap, (void *start, size_t size, int rights, int flags, int file, off_t offset),
          (start, size, rights, flags, file, offset), fails(SYSTEM, ENOMEM), MAP_FAILED)
INTERPOSE(int, pthread_create, (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *context),
          (thread, how, run, context), fails(SYSTEM, EAGAIN), EAGAIN)

INTERPOSE(ssize_t, pread64, (int file, void *bytes, size_t size, off64_t offset), (file, bytes, size, offset),
          fails(READ, EIO), -1)
INTERPOSE(size_t, fread, (void *items, size_t size, size_t count, FILE *stream), (items, size, count, stream),
          size && count && fails(READ, EIO), mark_failed(stream))

/* A pipe, such as a worker's, cannot seek and is on no disk. */
INTERPOSE(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, size),
          lseek(file, 0, SEEK_CUR) >= 0 && fails(WRITE, ENOSPC), -1)
INTERPOSE(ssize_t, pwrite64, (int file, const void *bytes, size_t size, off64_t offset), (file, bytes, size, offset),
          fails(WRITE, ENOSPC), -1)
INTERPOSE(int, fsync, (int file), (file), fails(WRITE, ENOSPC), -1)
INTERPOSE(int, fdatasync, (int file), (file), fails(WRITE, ENOSPC), -1)
INTERPOSE(int, rename, (const char *from, const char *to), (from, to), fails(WRITE, ENOSPC), -1)
INTERPOSE(int, unlink, (const char *path), (path), effect == FATAL && fails(WRITE, 0), -1)
/* clang-format on */
