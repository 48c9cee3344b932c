#pragma once

#include "base/common.h"
#include "base/error.h"

/* The bytes of working memory that lapack_invert needs. */
size_t lapack_work_bytes(int64_t n);

/* Loads LAPACKE if need be, and checks that it can get the memory that it takes for itself. Call this just
 * before lapack_invert. */
bool lapack_prepare(Error *error);

/* LAPACKE's LU inverse of an n x n matrix (QR if the pivots grow), in place and on the calling thread. False
 * on a zero pivot. */
bool lapack_invert(double *matrix, int64_t n, void *work);
