// From the waves' sums to C.
#pragma once
#include "config.h"

namespace portable {

using OutView = tt::GlobalView<Out, PAD_M, PAD_N>;

constexpr int gather_bytes = (WAVE_K - 1) * pattern_m * pattern_n * sizeof(float);

// Adds the sums of the waves that shared k to the first of them, a pattern at a time.
TT_INLINE void gather_along_k(Sums& sums, Wave wave) {
    constexpr int sharers = threads / WAVE_K;
    float* const own = reinterpret_cast<float*>(tt::dynamic_shared()) + threadIdx.x % sharers;
    TT_UNROLL for (int i = 0; i < repeats_m; ++i)
        TT_UNROLL for (int j = 0; j < repeats_n; ++j) {
            if (wave.k > 0) {
                int place = (wave.k - 1) * pattern_m * pattern_n - sharers;
                sums.tiles[i][j].each([&](auto& fragment, int e, int, int) { own[place += sharers] = fragment[e]; });
            }
            tt::block_barrier();
            if (wave.k == 0) {
                int place = -sharers;
                TT_UNROLL for (int other = 1; other < WAVE_K; ++other)
                    tt::transform(sums.tiles[i][j], [&](float sum, int, int) { return sum + own[place += sharers]; });
            }
            tt::block_barrier();
        }
}

// Each lane stores what it holds.
TT_INLINE void direct(OutView c, const Sums& sums, Wave wave) {
    if (wave.k > 0) return;
    TT_UNROLL for (int i = 0; i < repeats_m; ++i)
        TT_UNROLL for (int j = 0; j < repeats_n; ++j)
            tt::store(c.from(i * pattern_m + wave.m * WARP_M, j * pattern_n + wave.n * WARP_N),
                      tt::convert<Out>(sums.tiles[i][j]));
}

using ShuffleTile = tt::AccumulatorTile<Op, Out, pattern_m, pattern_n>;

// Each pattern passes through LDS, so that neighbouring lanes store neighbouring 16 bytes.
TT_INLINE void cshuffle(OutView c, const Sums& sums, Wave wave) {
    const auto tile = ShuffleTile::in(tt::dynamic_shared());
    TT_UNROLL for (int i = 0; i < repeats_m; ++i)
        TT_UNROLL for (int j = 0; j < repeats_n; ++j) {
            if (i + j > 0) tt::block_barrier();
            if (wave.k == 0) tt::store(tile, tt::convert<Out>(sums.tiles[i][j]), wave.m * WARP_M, wave.n * WARP_N);
            tt::block_barrier();
            tt::copy_out<threads>(c.from(i * pattern_m, j * pattern_n), tile);
        }
}

}  // namespace portable
