#include "sandbox/openmp.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

/* The last library known not to be a user's with OpenMP. Our own BLAS may link that runtime too. */
static const struct link_map *last_seen;
static void (*set_threads)(int);
static int (*get_threads)(void);

__attribute__((constructor)) static void skip_own_libraries(void)
{
    for (last_seen = _r_debug.r_map; last_seen && last_seen->l_next;) last_seen = last_seen->l_next;
}

/* libgomp's idle threads spin for milliseconds, which on a busy machine keeps those with work off the cores
 * and slows a sweep thirtyfold. This many spins still outlast the gap between two timed calls. */
__attribute__((constructor)) static void shorten_spinning(void)
{
    if (!getenv("OMP_WAIT_POLICY")) setenv("GOMP_SPINCOUNT", "10000", 0);
}

/* dlsym also searches a library's dependencies. Each library is left open, so `last_seen` stays valid. */
static void find_runtime(void)
{
    while (!set_threads && last_seen && last_seen->l_next) {
        void *library = dlopen(last_seen->l_next->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!library) return;
        last_seen = last_seen->l_next;
        get_threads = (int (*)(void))dlsym(library, "omp_get_max_threads");
        if (get_threads) set_threads = (void (*)(int))dlsym(library, "omp_set_num_threads");
    }
}

int openmp_set_threads(int count)
{
    find_runtime();
    if (!set_threads) return 0;
    int previous = get_threads();
    if (count > 0) set_threads(count);
    return previous;
}
