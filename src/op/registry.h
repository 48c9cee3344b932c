/* The built-in operators. Each registers itself at start-up, so there is no list to edit. */
#pragma once

#include "op/operator.h"

typedef struct Registration {
    const Operator *op;
    struct Registration *next;
} Registration;

void registry_add(Registration *entry);

/* In order of name. */
const Registration *registry_first(void);
const Operator *registry_find(const char *name);

#define REGISTER_OPERATOR(descriptor)                                    \
    __attribute__((constructor)) static void register_##descriptor(void) \
    {                                                                    \
        static Registration entry = {.op = &(descriptor)};               \
        registry_add(&entry);                                            \
    }
