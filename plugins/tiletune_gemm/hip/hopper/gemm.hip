// GEMM for Hopper. One thread keeps a ring of A and B tiles full through the copy engine, and warpgroups multiply
// them. A block stays on its multiprocessor and takes tile after tile, so the next loads overlap each store.
//
// With SWAP the runner passes B^T as A and A^T as B, so the tiles are of C^T, and are transposed as they are written.
#include "output.h"
#include "producer.h"

__device__ __forceinline__ void release(Barrier empty) {
    const int lane = threadIdx.x % 32;
    if constexpr (kSharers > 1) {
        if (lane < kSharers) empty.arrive_in_block(lane);
    } else if (lane == 0) {
        empty.arrive();
    }
}

// On this card power is time, so a warpgroup whose rows are all another tile's only lets the stages pass.
__device__ __forceinline__ bool rests(Tile tile, int group) {
    return SPLIT_K == 1 && CONSUMERS > 1 && tile.row + (group + 1) * kBands * 64 <= tile.own_row;
}

// Left alone, the warpgroups end a tile together, and the matrix units idle while all of them write it. So each starts
// its last STAGGER steps only when the one before it has started all of its own.
struct Stagger {
    int group, yields_at = -1, passes_at = -1;

    __device__ __forceinline__ Stagger(Tile tile, int group, int steps) : group(group) {
        // In a tile that fits the ring, the first could pass twice before the second had yielded once.
        if (STAGGER == 0 || steps <= STAGES || rests(tile, 0)) return;
        if (group > 0) yields_at = steps - STAGGER;
        if (group < CONSUMERS - 1) passes_at = steps - 1;
    }

    __device__ __forceinline__ void before(int step) const {
        if (step == yields_at) named_wait(kFirstStaggerBarrier + group - 1, 256);
    }

    __device__ __forceinline__ void after(int step) const {
        if (step == passes_at) named_arrive(kFirstStaggerBarrier + group, 256);
    }
};

__device__ __forceinline__ void consume(const TensorMap& c, const Arguments& p, int warp) {
    Ring<STAGES> ring{shared_base() + kRingAt};
    Output output{p, c, warp};
    Accumulators sums;
    const int group = warp / 4, steps = k_bound(p, 1) - k_bound(p, 0);
    for (int patch = blockIdx.x / kCluster; patch < p.patches; patch += gridDim.x / kCluster) {
        const Tile tile = tile_of(p, patch);
        if (rests(tile, group)) {
#pragma unroll 1
            for (int step = 0; step < steps; ++step, ring.advance()) {
                ring.await_full();
                __syncwarp();
                release(ring.empty());
            }
            continue;
        }
        const Stagger stagger(tile, group, steps);
        Barrier in_use{};
#pragma unroll 1
        for (int step = 0; step < steps; ++step, ring.advance()) {
            if constexpr (STAGGER > 0) stagger.before(step);
            ring.await_full();
            multiply(sums, ring.stage, group, step > 0, tile.width);
            if constexpr (STAGGER > 0) stagger.after(step);
            await_products<1>();
            if (step > 0) release(in_use);
            in_use = ring.empty();
            if constexpr (kStore == Store::deferred) output.write_next();
        }
        if constexpr (kStore == Store::deferred) output.write_rest();
        await_products<0>();
#pragma unroll
        for (auto& band : sums) pin(band);
        release(in_use);
        if constexpr (SPLIT_K > 1) return reduce_and_write(p, sums, tile, warp);
        output.take(sums, tile);
    }
    output.finish();
}

extern "C" __global__ void __launch_bounds__(Team::threads, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const __grid_constant__ TensorMap c,
         const __grid_constant__ Arguments p) {
    constexpr int ready_threads = 32 * (Team::consumer_warps + 1);
    const int warp = warp_index();
    if (warp == Team::consumer_warps) {
        if (elected()) {
            prefetch(b), prefetch(a);
            Ring<STAGES>{shared_base() + kRingAt}.init(Team::consumer_warps * kSharers);
            if constexpr (SPLIT_K > 1) Barrier{shared_base() + kPartialsLandedAt}.init(1);
            publish_barriers();
        }
        __syncwarp();
        // With no multicast, the first loads need not wait for any other warp.
        if constexpr (kSharers == 1) named_arrive(kReadyBarrier, ready_threads);
    }
    if constexpr (kCluster > 1) cluster_arrive();
    if (PREFETCH && warp < Team::consumer_warps) prefetch_first_panels(p);
    if constexpr (kSharers > 1) cluster_wait();
    if (warp >= Team::consumer_warps) {
        Team::become_producer();
        if (warp == Team::consumer_warps && elected()) produce(a, b, p);
    } else {
        Team::become_consumer();
        if (kStore != Store::vector && threadIdx.x == 0) prefetch(c);
        if constexpr (kSharers == 1) named_wait(kReadyBarrier, ready_threads);
        consume(c, p, warp);
    }
}
