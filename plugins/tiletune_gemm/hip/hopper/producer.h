// The thread that keeps the ring full.
#pragma once
#include "plan.h"

// Loads this block's part of an operand's tile, for all the `Sharers` blocks that need it.
template <int Rows, bool KContiguous, int Sharers>
__device__ __forceinline__ void load_tile(uint32_t to, const TensorMap& map, Barrier landed, Keep keep, int part,
                                          int part_rows, uint16_t blocks, int batch, int row, int k) {
    const int skip = part * part_rows;
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel, to += Rows * kPanelRowBytes, k += kPanel) {
        if constexpr (KContiguous) {
            load_box<(Sharers > 1)>(to + skip * kPanelRowBytes, map, landed, keep, blocks, k, row + skip, batch);
        } else {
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
    constexpr Keep keep_a = STREAM_A ? Keep::briefly : Keep::normal, keep_b = STREAM_B ? Keep::briefly : Keep::normal;
    Ring<STAGES> ring{shared + kRingAt};
    for (int patch = blockIdx.x / kCluster; patch < p.patches; patch += gridDim.x / kCluster) {
        const Tile tile = tile_of(p, patch);
#pragma unroll 1
        for (int step = k_bound(p, 0); step < k_bound(p, 1); ++step, ring.advance()) {
            ring.await_empty();
            ring.full().expect(p.stage_bytes);
            load_tile<TILE_N, B_K_CONTIGUOUS, CLUSTER_M>(shared + kBAt + ring.stage * kBStageBytes, b, ring.full(),
                                                         keep_b, rank_m, p.b.box_rows, one_column << rank_n * CLUSTER_M,
                                                         tile.batch * p.b.batch_step, tile.column, step * TILE_K);
            load_tile<TILE_M, A_K_CONTIGUOUS, CLUSTER_N>(shared + ring.stage * kAStageBytes, a, ring.full(), keep_a,
                                                         rank_n, p.a.box_rows, one_row << rank_m,
                                                         tile.batch * p.a.batch_step, tile.row, step * TILE_K);
        }
    }
    // The other blocks' last releases land in this block's memory, so it must outlive them.
    if constexpr (kSharers > 1)
        for (int stage = 0; stage < STAGES; ++stage, ring.advance()) ring.await_empty();
}

// Asks for one panel of an operand's tile, `panel` panels into this block's part of K.
template <int Rows, bool KContiguous>
__device__ __forceinline__ void prefetch_panel(const Arguments& p, const Operand& operand, int batch, int first_row,
                                               int rows, int panel) {
    const T* matrix = operand.data + batch * operand.batch_stride;
#pragma unroll
    for (int line = threadIdx.x; line < Rows; line += 128 * CONSUMERS) {
        const int row = first_row + (KContiguous ? line : line / kPanel * kPanel);
        const int k = k_bound(p, 0) * TILE_K + panel * kPanel + (KContiguous ? 0 : line % kPanel);
        if (row < rows && k < p.k)
            prefetch_line(matrix + (KContiguous ? row * operand.stride + k : k * operand.stride + row));
    }
}

// The consumers have nothing to do until the first stage lands, so they start the first panels on their way from
// memory. Blocks that need the same rows ask for different panels.
__device__ __forceinline__ void prefetch_first_panels(const Arguments& p) {
    constexpr int panels = 4;
    const Tile tile = tile_of(p, blockIdx.x / kCluster);
    prefetch_panel<TILE_N, B_K_CONTIGUOUS>(p, p.b, tile.batch, tile.column, p.n, tile.row / TILE_M % panels);
    prefetch_panel<TILE_M, A_K_CONTIGUOUS>(p, p.a, tile.batch, tile.row, p.m, tile.column / TILE_N % panels);
}
