/* LAPACKE is loaded on first use, into a namespace of its own. A user's BLAS, even one of the same soname,
 * can then neither run in the reference nor be replaced by ours, and their threads and settings are not
 * shared. */
#include "ops/inverse/lapack.h"

#include "base/blocks.h"

#include <dlfcn.h>
#include <errno.h>
#include <lapacke.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GETRI_BLOCK = 64 };

/* OpenBLAS maps a buffer as it loads and another at its first call. If that fails, it tries again for ever.
 */
static const size_t OPENBLAS_BUFFER_BYTES = (size_t)129 << 20, LIBRARY_BYTES = (size_t)64 << 20;

static struct {
    __typeof__(LAPACKE_dgetrf_work) *dgetrf;
    __typeof__(LAPACKE_dgetri_work) *dgetri;
    __typeof__(LAPACKE_dlaset_work) *dlaset;
    __typeof__(LAPACKE_dgels_work) *dgels;
} lapacke;

/* The serial OpenBLAS is not thread-safe. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_been_called;

static bool has_room(size_t bytes)
{
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) return munmap(room, bytes) == 0;
    memory_shortages++;
    return false;
}

/* The namespace has its own C library, which keeps the environment that it is loaded with. A team of threads
 * would stall on a busy machine, and hang a forked worker. */
static bool load(Error *error)
{
    static char *one_thread[] = {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", NULL};
    char **environment = environ;
    environ = one_thread;
    errno = 0;
    void *library = dlmopen(LM_ID_NEWLM, "liblapacke.so.3", RTLD_LAZY);
    environ = environment;
    if (!library && errno == ENOMEM) { /* which dlerror does not mention */
        memory_shortages++;
        return OUT_OF_MEMORY(error);
    }
    if (!library) return FAIL(error, ERROR_RESOURCE_EXHAUSTED, "cannot load LAPACKE: %s", dlerror());
    lapacke.dgetrf = dlsym(library, "LAPACKE_dgetrf_work");
    lapacke.dgetri = dlsym(library, "LAPACKE_dgetri_work");
    lapacke.dlaset = dlsym(library, "LAPACKE_dlaset_work");
    lapacke.dgels = dlsym(library, "LAPACKE_dgels_work");
    return true;
}

bool lapack_prepare(Error *error)
{
    if (has_been_called) return true;
    pthread_mutex_lock(&lock);
    bool is_loaded = lapacke.dgetrf != NULL;
    size_t bytes = is_loaded ? OPENBLAS_BUFFER_BYTES : 2 * OPENBLAS_BUFFER_BYTES + LIBRARY_BYTES;
    bool is_ready = has_room(bytes) ? is_loaded || load(error) : OUT_OF_MEMORY(error);
    pthread_mutex_unlock(&lock);
    return is_ready;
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
    lapacke.dlaset(LAPACK_COL_MAJOR, 'A', n, n, 0, 1, inverse, n);
    return lapacke.dgels(LAPACK_COL_MAJOR, 'N', n, n, n, original, n, inverse, n, work, work_count) == 0;
}

/* Read as column-major the matrix is its transpose, and so is the inverse that comes back. */
bool lapack_invert(double *matrix, int64_t n, void *work)
{
    lapack_int order = (lapack_int)n, work_count = order * GETRI_BLOCK;
    double *original = memcpy((double *)work + work_count, matrix, (size_t)(n * n) * sizeof(double));
    lapack_int *pivots = (lapack_int *)(original + n * n);
    pthread_mutex_lock(&lock);
    bool regular = lapacke.dgetrf(LAPACK_COL_MAJOR, order, order, matrix, order, pivots) == 0;
    if (has_grown(matrix, original, n)) {
        regular = invert_by_qr(original, matrix, order, work, work_count);
    } else if (regular) {
        regular = lapacke.dgetri(LAPACK_COL_MAJOR, order, matrix, order, pivots, work, work_count) == 0;
    }
    has_been_called = true;
    pthread_mutex_unlock(&lock);
    return regular;
}
