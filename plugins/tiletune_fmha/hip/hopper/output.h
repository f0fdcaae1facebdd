// From accumulators to O.
#pragma once
#include "softmax.h"

// One row of a tile, in O. It writes the vectors that lie inside O.
struct OutputRow {
    T* start;
    bool present;

    OutputRow() = default;
    __device__ __forceinline__ OutputRow(const Arguments& p, const Tile& tile, int row) {
        const int offset = p.pack.take(row), position = tile.position + offset;
        present = offset < p.tile_positions && position < p.seqlen_q;
        start = p.o + tile.batch * p.o_batch_stride + (tile.head + row) * p.o_head_stride + position * p.o_row_stride;
    }

    template <class Vector> __device__ __forceinline__ void write(int column, Vector vector) const {
        if (present && (HDIM_V == kOutColumns || column < HDIM_V)) store_global(start + column, vector);
    }
};

__device__ __forceinline__ void write_tile(const Arguments& p, const Tile& tile, int warp, const Weighted& out,
                                           const float (&sum)[2]) {
    const float scale[2] = {normaliser(quad_sum(sum[0])), normaliser(quad_sum(sum[1]))};
    const Piece staged{shared_base() + kOutputAt + warp * Piece::bytes};
    OutputRow rows[Piece::turns];
#pragma unroll
    for (int turn = 0; turn < Piece::turns; ++turn) rows[turn] = {p, tile, 16 * warp + Piece::row(turn)};
#pragma unroll
    for (int panel = 0; panel < kVPanels; ++panel) {
        const float* values = out + panel * kPanel / 2;
        uint32_t pairs[kPanel / 4];
#pragma unroll
        for (int i = 0; i < kPanel / 4; ++i)
            pairs[i] = pack_pair<T>(values[2 * i] * scale[i % 2], values[2 * i + 1] * scale[i % 2]);
        staged.put(pairs);
        staged.drain([&](int turn, uint4 eight) { rows[turn].write(panel * kPanel + Piece::column(), eight); });
    }
}

// Merges the cluster's results over their ranges of keys, and writes this block's share of the columns.
__device__ __forceinline__ void merge_and_write(const Arguments& p, const Tile& tile, int warp, const Weighted& out,
                                                const Softmax& softmax) {
    const Partials partials{shared_base() + kOutputAt, {shared_base() + kPartialsLandedAt}, blockIdx.x % SPLIT_KV};
    const int warps = tt::ceil_div(min(p.tile_positions, p.seqlen_q - tile.position) * p.pack.value, 16);
    cluster_wait();
    if (warp >= warps) return;
    if (threadIdx.x == 0) partials.open(warps);
    float own[4 * kShareGroups];
    partials.scatter(out, own);
    float total[2] = {quad_sum(softmax.sum[0]), quad_sum(softmax.sum[1])};
#pragma unroll
    for (int to = 0; to < SPLIT_KV; ++to)
        if (to != partials.rank)
            partials.send(to, kShareGroups, softmax.maximum[0], softmax.maximum[1], total[0], total[1]);
    const int lane = threadIdx.x % 32;
    const OutputRow rows[2] = {{p, tile, 16 * warp + lane / 4}, {p, tile, 16 * warp + lane / 4 + 8}};
    partials.await();

    float most[2] = {softmax.maximum[0], softmax.maximum[1]};
#pragma unroll
    for (int other = 0; other < SPLIT_KV - 1; ++other) {
        const float4 theirs = partials.received(other, kShareGroups);
        most[0] = fmaxf(most[0], theirs.x), most[1] = fmaxf(most[1], theirs.y);
    }
    float weight[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) total[row] *= weight[row] = tt::hopper::exp2(softmax.maximum[row] - most[row]);
#pragma unroll
    for (int i = 0; i < 4 * kShareGroups; ++i) own[i] *= weight[row_of(i)];
#pragma unroll
    for (int other = 0; other < SPLIT_KV - 1; ++other) {
        const float4 theirs = partials.received(other, kShareGroups);
        weight[0] = tt::hopper::exp2(theirs.x - most[0]), weight[1] = tt::hopper::exp2(theirs.y - most[1]);
        total[0] += theirs.z * weight[0], total[1] += theirs.w * weight[1];
#pragma unroll
        for (int group = 0; group < kShareGroups; ++group) {
            const float4 part = partials.received(other, group);
            float* sum = own + 4 * group;
            sum[0] += part.x * weight[0], sum[1] += part.y * weight[0];
            sum[2] += part.z * weight[1], sum[3] += part.w * weight[1];
        }
    }

    const float scale[2] = {normaliser(total[0]), normaliser(total[1])};
#pragma unroll
    for (int i = 0; i < 4 * kShareGroups; i += 2)
        rows[row_of(i)].write((partials.rank * kShareGroups + i / 4) * 8 + lane % 4 * 2,
                              pack_pair<T>(own[i] * scale[row_of(i)], own[i + 1] * scale[row_of(i)]));
}
