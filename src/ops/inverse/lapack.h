#pragma once

#include "base/common.h"

/* The bytes of working memory that lapack_invert needs. */
size_t lapack_work_bytes(int64_t n);

/* Whether LAPACK can get the memory that it takes for itself. Ask just before lapack_invert. */
bool lapack_has_room(void);

/* LAPACKE's LU inverse of an n x n matrix (QR if the pivots grow), in place and on the calling thread. False
 * on a zero pivot. */
bool lapack_invert(double *matrix, int64_t n, void *work);
