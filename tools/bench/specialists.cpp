// Eigen's fixed-size inverse and WFA2's edit distance, over a batch, for specialists.py.
#include <Eigen/Dense>
#include <bindings/cpp/WFAligner.hpp>

#include <cstdint>

namespace
{

// Even a region of one thread would cost a small batch much of its time.
template <typename Body> void for_each_index(int64_t count, int threads, Body body)
{
    if (threads == 1) {
        for (int64_t i = 0; i < count; i++) body(i);
        return;
    }
#pragma omp parallel for num_threads(threads) firstprivate(body)
    for (int64_t i = 0; i < count; i++) body(i);
}

// The transpose of an inverse is the inverse of the transpose, so Eigen keeps its own order of elements.
template <typename Real, int N> void invert(const void *input, void *output, int64_t count, int threads)
{
    using Matrix = Eigen::Matrix<Real, N, N>;
    for_each_index(count, threads, [=](int64_t i) {
        Matrix matrix = Eigen::Map<const Matrix>(static_cast<const Real *>(input) + i * N * N);
        Matrix inverse = matrix.inverse();
        Eigen::Map<Matrix>(static_cast<Real *>(output) + i * N * N) = inverse;
    });
}

template <typename Real> auto inverse_of_order(int n)
{
    return n == 2 ? invert<Real, 2> : n == 3 ? invert<Real, 3> : invert<Real, 4>;
}

// The default heuristic can miss the least distance.
struct ExactAligner : wfa::WFAlignerEdit {
    ExactAligner() : WFAlignerEdit(Score, MemoryHigh)
    {
        setHeuristicNone();
    }
};

} // namespace

struct Matrices {
    const void *input;
    void *output;
    int64_t count, order, element_size, threads;
};

struct Pairs {
    const char *hyps, *refs;
    const int64_t *hyp_offsets, *ref_offsets;
    int64_t *distances;
    int64_t count, threads;
};

extern "C" void eigen_inverse(const Matrices *job)
{
    auto function =
        job->element_size == 4 ? inverse_of_order<float>(job->order) : inverse_of_order<double>(job->order);
    function(job->input, job->output, job->count, job->threads);
}

extern "C" void wfa2_distance(const Pairs *job)
{
    for_each_index(job->count, job->threads, [=](int64_t i) {
        static thread_local ExactAligner aligner;
        const int64_t *hyp = job->hyp_offsets + i, *ref = job->ref_offsets + i;
        aligner.alignEnd2End(job->hyps + hyp[0], hyp[1] - hyp[0], job->refs + ref[0], ref[1] - ref[0]);
        job->distances[i] = aligner.getAlignmentScore();
    });
}
