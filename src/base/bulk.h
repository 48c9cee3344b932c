/* memcpy, memset and memcmp, on all threads where that pays. */
#pragma once

#include "base/common.h"

void bulk_copy(void *to, const void *from, size_t bytes);
void bulk_fill(void *to, unsigned char byte, size_t bytes);
bool bulk_equal(const void *a, const void *b, size_t bytes);
