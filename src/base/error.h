/* Typed errors. The core reports them and returns false; only the binding raises. */
#pragma once

#include <stdbool.h>

typedef enum {
    ERROR_INVALID_ARGUMENT,
    ERROR_NOT_FOUND,
    ERROR_OUT_OF_RANGE,
    ERROR_UNIMPLEMENTED,
    ERROR_RESOURCE_EXHAUSTED,
    ERROR_KIND_COUNT,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[768];
} Error;

const char *error_kind_name(ErrorKind kind);

__attribute__((format(printf, 3, 4), cold)) void error_format(Error *error, ErrorKind kind,
                                                              const char *format, ...);

/* These are false, so that a check reads `return INVALID(error, ...)`. */
#define FAIL(error, kind, ...) (error_format(error, kind, __VA_ARGS__), false)
#define INVALID(error, ...) FAIL(error, ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define OUT_OF_MEMORY(error) FAIL(error, ERROR_RESOURCE_EXHAUSTED, "not enough memory")
