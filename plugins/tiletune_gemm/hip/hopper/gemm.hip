// GEMM for Hopper. One thread keeps a ring of A and B tiles full through the copy engine, and warpgroups multiply
// them. A block stays on its multiprocessor and takes tile after tile, so the next loads overlap each store.
#include "output.h"

// Loads this block's part of an operand's tile, for all the `Sharers` blocks that need it.
template <int Rows, bool KContiguous, int Sharers>
__device__ __forceinline__ void load_tile(uint32_t to, const TensorMap& map, Barrier landed, Keep keep, int part,
                                          uint16_t blocks, int batch, int row, int k) {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel, to += Rows * kPanelRowBytes, k += kPanel) {
        if constexpr (KContiguous) {
            const int skip = part * (Rows / Sharers);
            load_box<(Sharers > 1)>(to + skip * kPanelRowBytes, map, landed, keep, blocks, k, row + skip, batch);
        } else {
            const int skip = part * (kPanel / Sharers);
#pragma unroll
            for (int r = 0; r < Rows; r += kPanel)
                load_box<(Sharers > 1)>(to + (r + skip) * kPanelRowBytes, map, landed, keep, blocks, row + r, k + skip,
                                        batch);
        }
    }
}

__device__ __forceinline__ void produce(const TensorMap& a, const TensorMap& b, const Arguments& p) {
    const uint32_t shared = shared_base();
    const int rank_m = blockIdx.x % CLUSTER_M, rank_n = blockIdx.x % kSharers / CLUSTER_M;
    constexpr uint32_t one_column = (1 << CLUSTER_M) - 1, one_row = ((1 << kSharers) - 1) / one_column;
    constexpr Keep keep_b = STREAM_B ? Keep::briefly : Keep::normal;
    Ring<STAGES> ring{shared + kRingAt};
    for (int patch = blockIdx.x / kCluster; patch < p.patches; patch += gridDim.x / kCluster) {
        const Tile tile = tile_of(p, patch);
#pragma unroll 1
        for (int step = k_bound(p, 0); step < k_bound(p, 1); ++step, ring.advance()) {
            ring.await_empty();
            ring.full().expect(p.a_stage_bytes + kBStageBytes);
            load_tile<TILE_N, B_K_CONTIGUOUS, CLUSTER_M>(shared + kBAt + ring.stage * kBStageBytes, b, ring.full(),
                                                         keep_b, rank_m, one_column << rank_n * CLUSTER_M,
                                                         tile.batch * p.b_batch_step, tile.column, step * TILE_K);
            load_tile<TILE_M, A_K_CONTIGUOUS, CLUSTER_N>(shared + ring.stage * kAStageBytes, a, ring.full(),
                                                         Keep::normal, rank_n, one_row << rank_m,
                                                         tile.batch * p.a_batch_step, tile.row, step * TILE_K);
        }
    }
    // The other blocks' last releases land in this block's memory, so it must outlive them.
    if constexpr (kSharers > 1)
        for (int stage = 0; stage < STAGES; ++stage, ring.advance()) ring.await_empty();
}

__device__ __forceinline__ void multiply(Accumulators& sums, int stage, int warpgroup, bool accumulate) {
    constexpr int band_bytes = 64 * kPanelRowBytes;
    const Descriptor a(shared_base() + stage * kAStageBytes + warpgroup * kBands * band_bytes, band_bytes);
    const Descriptor b(shared_base() + kBAt + stage * kBStageBytes, band_bytes);
    begin_products();
#pragma unroll
    for (int k = 0; k < TILE_K / 16; ++k) {
        const int a_at = k / 4 * TILE_M * kPanelRowBytes + k % 4 * kStepBytes<A_K_CONTIGUOUS>;
        const int b_at = k / 4 * TILE_N * kPanelRowBytes + k % 4 * kStepBytes<B_K_CONTIGUOUS>;
#pragma unroll
        for (int band = 0; band < kBands; ++band)
            Wgmma<T, TILE_N>::run<!A_K_CONTIGUOUS, !B_K_CONTIGUOUS>(sums[band], a.at(a_at + band * band_bytes),
                                                                    b.at(b_at), accumulate || k > 0);
    }
    commit_products();
}

__device__ __forceinline__ void release(Barrier empty) {
    const int lane = threadIdx.x % 32;
    if constexpr (kSharers > 1) {
        if (lane < kSharers) empty.arrive_in_block(lane);
    } else if (lane == 0) {
        empty.arrive();
    }
}

__device__ __forceinline__ void consume(const TensorMap& c, const Arguments& p, int warp) {
    Ring<STAGES> ring{shared_base() + kRingAt};
    Output output{p, c, warp};
    Accumulators sums;
    const int steps = k_bound(p, 1) - k_bound(p, 0);
    for (int patch = blockIdx.x / kCluster; patch < p.patches; patch += gridDim.x / kCluster) {
        const Tile tile = tile_of(p, patch);
        // On this card power is time, so a warpgroup whose rows are all another tile's only lets the stages pass.
        if (SPLIT_K == 1 && CONSUMERS > 1 && tile.row + (warp / 4 + 1) * kBands * 64 <= tile.own_row) {
#pragma unroll 1
            for (int step = 0; step < steps; ++step, ring.advance()) {
                ring.await_full();
                __syncwarp();
                release(ring.empty());
            }
            continue;
        }
        Barrier in_use{};
#pragma unroll 1
        for (int step = 0; step < steps; ++step, ring.advance()) {
            ring.await_full();
            multiply(sums, ring.stage, warp / 4, step > 0);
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
        output.hold(sums, tile);
        if constexpr (kStore != Store::deferred) output.write_rest();
    }
    output.finish();
}

extern "C" __global__ void __launch_bounds__(Team::threads, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const __grid_constant__ TensorMap c,
         const __grid_constant__ Arguments p) {
    constexpr int ready = 1, ready_threads = 32 * (Team::consumer_warps + 1);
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
        if constexpr (kSharers == 1) named_arrive(ready, ready_threads);
    }
    if constexpr (kCluster > 1) cluster_arrive();
    if constexpr (kSharers > 1) cluster_wait();
    if (warp >= Team::consumer_warps) {
        Team::become_producer();
        if (warp == Team::consumer_warps && elected()) produce(a, b, p);
    } else {
        Team::become_consumer();
        if (kStore != Store::vector && threadIdx.x == 0) prefetch(c);
        if constexpr (kSharers == 1) named_wait(ready, ready_threads);
        consume(c, p, warp);
    }
}
