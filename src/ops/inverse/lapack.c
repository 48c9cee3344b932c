#include "ops/inverse/lapack.h"

#include "base/blocks.h"

#include <lapacke.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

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

/* OpenBLAS maps a buffer at its first call and keeps it. If that fails, it tries again for ever. */
static const size_t OPENBLAS_BUFFER_BYTES = (size_t)129 << 20;
static atomic_bool has_been_called;

bool lapack_has_room(void)
{
    if (has_been_called) return true;
    void *room =
        mmap(NULL, OPENBLAS_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) return munmap(room, OPENBLAS_BUFFER_BYTES) == 0;
    memory_shortages++;
    return false;
}

size_t lapack_work_bytes(int64_t n)
{
    return (size_t)n * ((size_t)(n + GETRI_BLOCK) * sizeof(double) + sizeof(lapack_int));
}

static double largest_magnitude(const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++) largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    return largest;
}

/* Partial pivoting lets a column double at each step, as in Wilkinson's matrix, and its errors with it. */
static bool has_grown(const double *factors, const double *original, int64_t n)
{
    for (int64_t j = 0; j < n; j++)
        if (largest_magnitude(factors + j * n, j + 1) >
            (double)(n + 16) * largest_magnitude(original + j * n, n))
            return true;
    return false;
}

/* Reflections have no growth. Destroys `original`. */
static bool invert_by_qr(double *original, double *inverse, lapack_int n, double *work, lapack_int work_count)
{
    LAPACKE_dlaset_work(LAPACK_COL_MAJOR, 'A', n, n, 0, 1, inverse, n);
    return LAPACKE_dgels_work(LAPACK_COL_MAJOR, 'N', n, n, n, original, n, inverse, n, work, work_count) == 0;
}

/* Read as column-major the matrix is its transpose, and so is the inverse that comes back. */
bool lapack_invert(double *matrix, int64_t n, void *work)
{
    lapack_int order = (lapack_int)n, work_count = order * GETRI_BLOCK;
    double *original = memcpy((double *)work + work_count, matrix, (size_t)(n * n) * sizeof(double));
    lapack_int *pivots = (lapack_int *)(original + n * n);
    pthread_mutex_lock(&lock);
    int threads = exchange_blas_threads(1);
    bool regular = LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, order, order, matrix, order, pivots) == 0;
    if (has_grown(matrix, original, n)) {
        regular = invert_by_qr(original, matrix, order, work, work_count);
    } else if (regular) {
        regular = LAPACKE_dgetri_work(LAPACK_COL_MAJOR, order, matrix, order, pivots, work, work_count) == 0;
    }
    exchange_blas_threads(threads);
    has_been_called = true;
    pthread_mutex_unlock(&lock);
    return regular;
}
