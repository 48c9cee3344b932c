#pragma once

#include "base/common.h"
#include "base/error.h"

#include <stdio.h>

/* Reads exactly `size` bytes of a regular file, on several threads when they are many. */
bool input_read(FILE *file, void *bytes, size_t size, Error *error);
