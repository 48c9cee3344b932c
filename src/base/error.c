#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

const char *error_kind_name(ErrorKind kind)
{
    static const char *const names[ERROR_KIND_COUNT] = {
        "InvalidArgument", "NotFound", "OutOfRange", "Unimplemented", "ResourceExhausted",
    };
    return names[kind];
}

void error_format(Error *error, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
