#include "ops/inverse/lapack.h"

#include <lapacke.h>
#include <pthread.h>

/* Weak, because the LAPACK that is loaded need not be OpenBLAS, nor use OpenMP. */
__attribute__((weak)) int openblas_get_num_threads(void);
__attribute__((weak)) void openblas_set_num_threads(int count);
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int count);
__attribute__((weak)) int openblas_get_parallel(void);

enum { OPENBLAS_PTHREADS = 1, OPENBLAS_OPENMP = 2, GETRI_BLOCK = 64 };

/* The serial OpenBLAS is not thread-safe, and the other flavours' thread counts are shared. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Sets the number of BLAS threads and returns the old one. The OpenMP flavour follows OpenMP's own setting at
 * each call. A team of threads would stall on a busy machine, and hang a forked worker. */
static int exchange_blas_threads(int count)
{
    int flavour = openblas_get_parallel ? openblas_get_parallel() : 0, old = 1;
    if (flavour == OPENBLAS_OPENMP && omp_set_num_threads) {
        old = omp_get_max_threads();
        omp_set_num_threads(count);
    } else if (flavour == OPENBLAS_PTHREADS) {
        old = openblas_get_num_threads();
        openblas_set_num_threads(count);
    }
    return old;
}

size_t lapack_work_bytes(int64_t n)
{
    return (size_t)n * (GETRI_BLOCK * sizeof(double) + sizeof(lapack_int));
}

/* Read as column-major the matrix is its transpose, and so is the inverse that comes back. */
bool lapack_invert(double *matrix, int64_t n, void *work)
{
    lapack_int order = (lapack_int)n, work_count = order * GETRI_BLOCK;
    lapack_int *pivots = (lapack_int *)((double *)work + work_count);
    pthread_mutex_lock(&lock);
    int threads = exchange_blas_threads(1);
    bool regular = LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, order, order, matrix, order, pivots) == 0 &&
                   LAPACKE_dgetri_work(LAPACK_COL_MAJOR, order, matrix, order, pivots, work, work_count) == 0;
    exchange_blas_threads(threads);
    pthread_mutex_unlock(&lock);
    return regular;
}
