// From accumulators to O. Results over separate ranges of keys are merged first.
#pragma once
#include "softmax.h"

// A thread's two rows of O over some of the keys, not yet divided by `total`. Its columns start at `column`.
template <int Count> struct Part {
    float values[Count], maximum[2], total[2];
    int column;
};

__device__ __forceinline__ Part<kOutColumns / 2> whole(const Weighted& out, const Softmax& softmax) {
    Part<kOutColumns / 2> part{{}, {softmax.maximum[0], softmax.maximum[1]}};
#pragma unroll
    for (int i = 0; i < kOutColumns / 2; ++i) part.values[i] = out[i];
    part.total[0] = quad_sum(softmax.sum[0]), part.total[1] = quad_sum(softmax.sum[1]);
    return part;
}

// Trades columns with the other parties, and returns this one's share of them over all their keys.
template <class Link, int Count>
__device__ __forceinline__ Part<Count / Link::parties> merged(const Link& link, const Part<Count>& part) {
    constexpr int share = Count / Link::parties, statistics = share / 4;
    Part<share> own{{}, {part.maximum[0], part.maximum[1]}, {}, part.column + int(link.rank) * 2 * share};
    scatter(link, part.values, own.values);
#pragma unroll
    for (int to = 0; to < Link::parties; ++to)
        if (to != link.rank) link.send(to, statistics, part.maximum[0], part.maximum[1], part.total[0], part.total[1]);
    link.await();

#pragma unroll
    for (int other = 0; other < Link::parties - 1; ++other) {
        const float4 theirs = link.received(other, statistics);
        own.maximum[0] = fmaxf(own.maximum[0], theirs.x), own.maximum[1] = fmaxf(own.maximum[1], theirs.y);
    }
    float weight[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
        weight[row] = tt::hopper::exp2(part.maximum[row] - own.maximum[row]);
        own.total[row] = part.total[row] * weight[row];
    }
#pragma unroll
    for (int i = 0; i < share; ++i) own.values[i] *= weight[row_of(i)];
#pragma unroll
    for (int other = 0; other < Link::parties - 1; ++other) {
        const float4 theirs = link.received(other, statistics);
        weight[0] = tt::hopper::exp2(theirs.x - own.maximum[0]);
        weight[1] = tt::hopper::exp2(theirs.y - own.maximum[1]);
        own.total[0] += theirs.z * weight[0], own.total[1] += theirs.w * weight[1];
#pragma unroll
        for (int slot = 0; slot < share / 4; ++slot) {
            const float4 four = link.received(other, slot);
            float* sum = own.values + 4 * slot;
            sum[0] += four.x * weight[0], sum[1] += four.y * weight[0];
            sum[2] += four.z * weight[1], sum[3] += four.w * weight[1];
        }
    }
    return own;
}

// One row of a tile, in O. It writes the vectors that lie inside O.
struct OutputRow {
    T* start;
    bool present;

    OutputRow() = default;
    __device__ __forceinline__ OutputRow(const Arguments& p, const Tile& tile, int row) {
        const int offset = p.pack.take(row), position = tile.position + offset;
        present = offset < p.tile_positions && position < p.seqlen_q;
        start = p.o.row(tile.batch, tile.head + row, position);
    }

    template <class Vector> __device__ __forceinline__ void write(int column, Vector vector) const {
        store_global(start + column, vector, present && (HDIM_V == kOutColumns || column < HDIM_V));
    }
};

// Where a thread writes its `Count` values. A share too narrow for wide stores goes straight from registers.
template <int Count> struct Destination {
    static constexpr bool staged = Count % 8 == 0;
    using Piece = Staging<Count % 32 == 0 ? 64 : Count % 16 == 0 ? 32 : 16>;
    static constexpr int turns = staged ? Piece::turns : 2;
    OutputRow rows[turns];

    __device__ __forceinline__ Destination(const Arguments& p, const Tile& tile, int warp) {
#pragma unroll
        for (int turn = 0; turn < turns; ++turn)
            rows[turn] = {p, tile, first_row_of(warp) + (staged ? Piece::row(turn) : lane_row() + 8 * turn)};
    }

    __device__ __forceinline__ void write(const Part<Count>& part, int warp) const {
        // A row that saw no key has no weight, and gives zeros.
        const float scale[2] = {part.total[0] > 0 ? reciprocal(part.total[0]) : 0,
                                part.total[1] > 0 ? reciprocal(part.total[1]) : 0};
        const auto pair = [&](int i) {
            return pack_pair<T>(part.values[2 * i] * scale[i % 2], part.values[2 * i + 1] * scale[i % 2]);
        };
        if constexpr (staged) {
            const Piece piece{shared_base() + kStagingAt + warp * kWarpStagingBytes};
#pragma unroll
            for (int column = 0; column < 2 * Count; column += 8 * Piece::vectors) {
                uint32_t pairs[2 * Piece::vectors];
#pragma unroll
                for (int i = 0; i < 2 * Piece::vectors; ++i) pairs[i] = pair(column / 4 + i);
                piece.put(pairs);
                piece.drain([&](int turn, uint4 v) { rows[turn].write(part.column + column + Piece::column(), v); });
            }
        } else {
#pragma unroll
            for (int i = 0; i < Count / 2; ++i)
                rows[i % 2].write(part.column + i / 2 * 8 + threadIdx.x % 4 * 2, pair(i));
        }
    }
};

using Output = Destination<kOutColumns / 2 / KEY_GROUPS / SPLIT_KV>;

__device__ __forceinline__ auto merged_in_block(const Part<kOutColumns / 2>& part, int warp) {
    if constexpr (KEY_GROUPS == 1) {
        return part;
    } else {
        // The exchange reuses the buffers of K and V, which the other warpgroup may still be reading.
        named_wait(kMergeBarrier, 128 * KEY_GROUPS);
        return merged(GroupPartials{shared_base() + kKAt, kMergeBarrier, uint32_t(warp / 4)}, part);
    }
}

// Where keys are split, a block has only one tile, and each exchange runs once.
template <int Count>
__device__ __forceinline__ void merge_and_write(const Arguments& p, const Tile& tile, int warp,
                                                const Destination<Count>& output, const Part<kOutColumns / 2>& all) {
    const auto part = merged_in_block(all, warp);
    if constexpr (SPLIT_KV == 1) {
        output.write(part, warp);
    } else {
        const ClusterPartials link{shared_base() + kPartialsAt, {shared_base() + kLandedAt}, blockIdx.x % SPLIT_KV};
        const int rows = min(p.tile_positions, p.seqlen_q - tile.position) * p.pack.value;
        cluster_wait();
        if (first_row_of(warp) >= rows) return;
        if (threadIdx.x == 0) link.open(tt::ceil_div(rows, 16) * KEY_GROUPS);
        output.write(merged(link, part), warp);
    }
}
