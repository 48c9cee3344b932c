#include "base/input.h"

#include "base/parallel.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { READ_GRAIN = 1 << 18, ENDED_EARLY = -1 };

typedef struct {
    int descriptor;
    off_t start;
    char *bytes;
    atomic_int failure; /* an errno, or ENDED_EARLY */
} Reading;

static void read_range(void *context, int64_t begin, int64_t end)
{
    Reading *reading = context;
    while (begin < end && !reading->failure) {
        ssize_t got =
            pread(reading->descriptor, reading->bytes + begin, (size_t)(end - begin), reading->start + begin);
        if (got > 0)
            begin += got;
        else if (got == 0)
            reading->failure = ENDED_EARLY;
        else if (errno != EINTR)
            reading->failure = errno;
    }
}

/* Each returns the failure, or 0. */
static int read_in_parallel(FILE *file, void *bytes, size_t size)
{
    Reading reading = {fileno(file), ftello(file), bytes, 0};
    if (reading.start < 0 || fseeko(file, (off_t)size, SEEK_CUR) != 0) return errno;
    parallel_for((int64_t)size, READ_GRAIN, read_range, &reading);
    return reading.failure;
}

static int read_buffered(FILE *file, void *bytes, size_t size)
{
    if (fread(bytes, 1, size, file) == size) return 0;
    return ferror(file) ? errno : ENDED_EARLY;
}

bool input_read(FILE *file, void *bytes, size_t size, Error *error)
{
    int failure = size > READ_GRAIN ? read_in_parallel(file, bytes, size) : read_buffered(file, bytes, size);
    if (!failure) return true;
    return INVALID(error, "%s", failure == ENDED_EARLY ? "truncated while it was read" : strerror(failure));
}
