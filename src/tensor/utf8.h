#pragma once

#include "base/common.h"

/* The number of code points, if the text is valid. */
int64_t utf8_count(const char *text, size_t length);

/* Decodes at most `room` code points. Returns the bytes used: fewer than `length` if the text is invalid. */
size_t utf8_decode(const char *text, size_t length, int64_t *points, int64_t room);
