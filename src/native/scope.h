/* Shared objects without code, with which opsh tells the dynamic loader where to look for symbols.
 *
 * A deep-bound dlopen resolves everything that it loads by searching the opened object and then its
 * dependencies, in order. So an object that only lists dependencies fixes that order before any constructor
 * runs. One that lists absolute symbols puts functions of opsh itself at a chosen place in the order. */
#pragma once

#include "base/common.h"

#include <stdio.h>

typedef struct {
    const char *name;
    void (*address)(void);
} Hook;

#define HOOK(name, function)             \
    {                                    \
        name, (void (*)(void))(function) \
    }

typedef struct {
    const char *const *needed;
    int needed_count;
    const Hook *hooks;
    int hook_count;
} Scope;

/* The object is valid in this process only. Errors are left in the stream. */
void scope_write(const Scope *scope, FILE *file);
