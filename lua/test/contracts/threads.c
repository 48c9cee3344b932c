/* A sum with OpenMP: sound for fault 0, though its rounding depends on the number of threads. */
#include <omp.h>
#include <sched.h>

enum { MOST_THREADS = 4096 };

void total(const float *x, float *out, long n, int fault)
{
    static float partial[MOST_THREADS];
    volatile float shared = 0;
    int threads = 1;
#pragma omp parallel
    {
        long count = omp_get_num_threads(), own = omp_get_thread_num();
        long share = fault == 1 && count > 2 ? n / count : (n + count - 1) / count;
        float sum = 0;
        for (long i = own * share; i < (own + 1) * share && i < n; i++) sum += x[i];
        partial[fault == 2 ? own % omp_get_num_procs() : own] = sum;
        if (fault >= 3) {
            float before = shared;
            if (fault == 3) sched_yield();
            shared = before + sum;
        }
        if (own == 0) threads = fault == 2 && count > omp_get_num_procs() ? omp_get_num_procs() : (int)count;
    }
    *out = shared;
    for (int i = 0; i < threads && fault < 3; i++) *out += partial[i];
}
