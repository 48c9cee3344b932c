/* A *_test.c file ends with TEST_SUITE(name, test, test, ...), and the runner finds it. */
#pragma once

#include "base/common.h"

#include <check.h>

void suite_register(const char *name, const TTest *const *tests, int count);

#define TEST_SUITE(name, ...)                                      \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        const TTest *const tests[] = {__VA_ARGS__};                \
        suite_register(#name, tests, COUNT_OF(tests));             \
    }
