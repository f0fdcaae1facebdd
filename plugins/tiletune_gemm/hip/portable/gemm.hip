// C = A @ B on the portable tile library.
#include "epilogues.h"
#include "pipelines.h"

using namespace portable;

constexpr Pipeline pipeline = Pipeline::PIPELINE;
constexpr Epilogue epilogue = Epilogue::EPILOGUE;

constexpr int buffer_bytes = (pipeline == Pipeline::compv4 ? 2 : 1) * Buffers::bytes;
constexpr int shuffle_bytes = epilogue == Epilogue::cshuffle ? ShuffleTile::bytes : 0;
static_assert(SHARED_BYTES == tt::larger(buffer_bytes, tt::larger(gather_bytes, shuffle_bytes)),
              "the launch asks for the LDS that the kernel uses");

struct Corner {
    int row, col;
};

// Tiles are taken in bands of a few rows, so that blocks that run together share their parts of A and B in the cache.
TT_INLINE Corner corner_of(unsigned tile, unsigned tiles_m, unsigned tiles_n) {
    constexpr unsigned band_rows = 8;
    const unsigned first = tile / tiles_n / band_rows * band_rows, within = tile - first * tiles_n;
    const unsigned height = tt::smaller(band_rows, tiles_m - first);
    return {int(first + within % height) * TILE_M, int(within / height) * TILE_N};
}

// With SPLIT_K, `c` is SPLIT_K matrices for each of the batch.
extern "C" __global__ void TT_LAUNCH_BOUNDS(threads, BLOCK_PER_CU)
    gemm(Matrices<const T> a, Matrices<const T> b, Matrices<Out> c, int m, int n, int k) {
    const unsigned tiles_m = (m - 1) / TILE_M + 1, tiles_n = (n - 1) / TILE_N + 1;
    const unsigned matrix = blockIdx.x / (tiles_m * tiles_n), batch = matrix / SPLIT_K, split = matrix % SPLIT_K;
    const Corner corner = corner_of(blockIdx.x % (tiles_m * tiles_n), tiles_m, tiles_n);
    const Panels panels{{a, int(batch), corner.row, m, k}, {b, int(batch), corner.col, n, k}};
    const Wave wave = Wave::own();

    const tt::int64 steps = (k - 1) / TILE_K + 1;
    const int first = steps * split / SPLIT_K, last = steps * (split + 1) / SPLIT_K - 1;
    const int last_whole = tt::smaller(last, k / TILE_K - 1);
    const bool pipelined = panels.a.whole.wide && panels.b.whole.wide && first <= last_whole;

    // The odd steps go first: after the pipeline, they would make the compiler keep two copies of the sums.
    Sums sums{};
    by_words(sums, panels, wave, pipelined ? last_whole + 1 : first, last);
    if (pipelined) {
        if constexpr (pipeline == Pipeline::mem) mem(sums, panels, wave, first, last_whole);
        else if constexpr (pipeline == Pipeline::compv3) compv3(sums, panels, wave, first, last_whole);
        else compv4(sums, panels, wave, first, last_whole);
    }

    if constexpr (WAVE_K > 1) gather_along_k(sums, wave);
    const OutView out = OutView::of(c.data + matrix * c.batch_stride, c.stride, m, n).from(corner.row, corner.col);
    if constexpr (epilogue == Epilogue::direct) direct(out, sums, wave);
    else cshuffle(out, sums, wave);
}

#if SPLIT_K > 1
// Adds the dense `parts` in a fixed order, so that a result never depends on which block finished first.
extern "C" __global__ void __launch_bounds__(256)
    add_splits(const float* parts, Matrices<T> c, int batches, int m, int n) {
    const tt::int64 size = tt::int64(m) * n, stride = tt::int64(gridDim.x) * blockDim.x;
    for (tt::int64 i = blockIdx.x * blockDim.x + threadIdx.x; i < batches * size; i += stride) {
        const tt::int64 batch = i / size, within = i % size;
        float sum = 0;
        TT_UNROLL for (int split = 0; split < SPLIT_K; ++split) sum += parts[(batch * SPLIT_K + split) * size + within];
        c.data[batch * c.batch_stride + within / n * c.stride + within % n] = T(sum);
    }
}
#endif
