/* The Lua modules inside the binary, as tools/embed.lua writes them. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    size_t size;
    const char *bytecode;
} EmbeddedModule;

/* Ends at an entry without a name. */
extern const EmbeddedModule embedded_modules[];
