// A warpgroup's products on one stage of the ring.
#pragma once
#include "plan.h"

using Accumulators = float[kBands][TILE_N / 2];

template <int Width>
__device__ __forceinline__ void start_products(Accumulators& sums, Descriptor a, Descriptor b, bool accumulate) {
    begin_products();
#pragma unroll
    for (int k = 0; k < TILE_K / 16; ++k) {
        const int a_at = k / 4 * TILE_M * kPanelRowBytes + k % 4 * kStepBytes<A_K_CONTIGUOUS>;
        const int b_at = k / 4 * TILE_N * kPanelRowBytes + k % 4 * kStepBytes<B_K_CONTIGUOUS>;
#pragma unroll
        for (int band = 0; band < kBands; ++band)
            Wgmma<T, Width>::template run<!A_K_CONTIGUOUS, !B_K_CONTIGUOUS>(
                reinterpret_cast<float(&)[Width / 2]>(sums[band]), a.at(a_at + band * kBandBytes), b.at(b_at),
                accumulate || k > 0);
    }
    commit_products();
}

// A product's width is part of its instruction. This takes the narrowest, from `Least` to `Most`, that covers `width`.
template <int Least, int Most>
__device__ __forceinline__ void start_narrowest(Accumulators& sums, Descriptor a, Descriptor b, bool accumulate,
                                                int width) {
    constexpr int middle = (Least + Most) / 16 * 8;
    if constexpr (Least == Most) start_products<Most>(sums, a, b, accumulate);
    else if (width <= middle) start_narrowest<Least, middle>(sums, a, b, accumulate, width);
    else start_narrowest<middle + 8, Most>(sums, a, b, accumulate, width);
}

__device__ __forceinline__ void multiply(Accumulators& sums, int stage, int group, bool accumulate, int width) {
    const Descriptor a(shared_base() + stage * kAStageBytes + group * kBands * kBandBytes, kBandBytes);
    const Descriptor b(shared_base() + kBAt + stage * kBStageBytes, kBandBytes);
    start_narrowest<LEAST_WIDTH, TILE_N>(sums, a, b, accumulate, width);
}
