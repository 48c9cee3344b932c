/* A file that appears whole or not at all: it is written beside its target, then renamed over it. A target
 * that cannot be replaced (a device, a pipe, the standard output) is written directly. Failures set errno. */
#pragma once

#include "base/common.h"

#include <limits.h>

typedef struct {
    int descriptor;
    char target[PATH_MAX];
    char temporary[PATH_MAX]; /* empty when the target is written directly */
} Output;

bool output_open(Output *output, const char *path);

/* A hint that `size` bytes will follow. */
void output_reserve(Output *output, size_t size);
bool output_write(Output *output, const void *bytes, size_t size);

/* Ends an open output. It replaces the target if `complete` holds and nothing fails; if not, it is removed.
 */
bool output_close(Output *output, bool complete);
