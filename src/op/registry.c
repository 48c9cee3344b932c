#include "op/registry.h"

#include <string.h>

static Registration *first;

void registry_add(Registration *entry)
{
    Registration **link = &first;
    while (*link && strcmp((*link)->op->name, entry->op->name) < 0) link = &(*link)->next;
    entry->next = *link;
    *link = entry;
}

const Registration *registry_first(void)
{
    return first;
}

const Operator *registry_find(const char *name)
{
    for (const Registration *entry = first; entry; entry = entry->next)
        if (strcmp(entry->op->name, name) == 0) return entry->op;
    return NULL;
}
