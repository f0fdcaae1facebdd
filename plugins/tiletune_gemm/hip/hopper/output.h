// From accumulators to C.
#pragma once
#include "plan.h"

using Accumulators = float[kBands][TILE_N / 2];

__device__ __forceinline__ int first_row_of(int warp, int band) {
    return (warp / 4 * kBands + band) * 64 + warp % 4 * 16;
}

// Writes a vector of elements, as many of them as lie inside C.
template <class Vector>
__device__ __forceinline__ void write(const Arguments& p, int batch, int row, int column, Vector vector) {
    constexpr int count = sizeof(Vector) / sizeof(T);
    if (row >= p.m) return;
    T* to = p.c + batch * p.c_batch_stride + row * p.c_row_stride + column;
    if (p.c_aligned && column + count <= p.n) {
        *reinterpret_cast<Vector*>(to) = vector;
        return;
    }
    const uint32_t* pairs = reinterpret_cast<const uint32_t*>(&vector);
#pragma unroll
    for (int i = 0; i < count; ++i)
        if (column + i < p.n) reinterpret_cast<uint16_t*>(to)[i] = uint16_t(pairs[i / 2] >> i % 2 * 16);
}

// A finished tile, rounded and held in registers. A warp writes its rows a piece at a time.
struct Output {
    static constexpr int band_pieces = TILE_N / kPieceColumns, pieces = kBands * band_pieces;
    const Arguments& p;
    const TensorMap& map;
    int warp;
    uint32_t pairs[kBands][TILE_N / 4];
    Tile tile;
    int written = pieces;

    __device__ __forceinline__ void hold(const Accumulators& sums, Tile finished) {
#pragma unroll
        for (int band = 0; band < kBands; ++band) pack<T>(pairs[band], sums[band]);
        tile = finished;
        written = warp < kStoringWarps ? 0 : pieces;
    }

    __device__ __forceinline__ void write_next() {
        if (written == pieces) return;
        // Registers cannot be indexed at run time.
#pragma unroll
        for (int piece = 0; piece < pieces; ++piece)
            if (piece == written) write_piece(piece);
        ++written;
    }

    __device__ __forceinline__ void write_rest() {
#pragma unroll
        for (int piece = 0; piece < pieces; ++piece)
            if (piece >= written) write_piece(piece);
        written = pieces;
    }

    // Shared memory must outlive the copies that read it.
    __device__ __forceinline__ void finish() {
        if constexpr (kStore == Store::deferred) write_rest();
        if constexpr (kStore != Store::vector) await_stores<0>();
    }

private:
    __device__ __forceinline__ void write_piece(int piece) {
        static_assert(pieces % STORE_BUFFERS == 0, "each tile starts on the first buffer");
        const int band = piece / band_pieces, offset = piece % band_pieces * kPieceColumns;
        const int row = tile.row + first_row_of(warp, band), column = tile.column + offset;
        const Piece staged{shared_base() + kOutputAt + (warp * STORE_BUFFERS + piece % STORE_BUFFERS) * Piece::bytes};
        if constexpr (kStore == Store::vector) {
            staged.put(pairs[band] + offset / 4);
            staged.drain([&](int r, int c, uint4 vector) { write(p, tile.batch, row + r, column + c, vector); });
        } else {
            await_stores<STORE_BUFFERS - 1>();
            __syncwarp();
            staged.put(pairs[band] + offset / 4);
            expose_to_copies();
            __syncwarp();
            if (threadIdx.x % 32 == 0) store_box(map, staged.address, column, row, tile.batch);
        }
    }
};

// Adds up the cluster's partial sums, and writes this block's share of the columns.
__device__ __forceinline__ void reduce_and_write(const Arguments& p, const Accumulators& sums, Tile tile, int warp) {
    constexpr int groups = TILE_N / 8 / SPLIT_K;
    const Partials partials{shared_base() + kOutputAt, {shared_base() + kPartialsLandedAt}, blockIdx.x % SPLIT_K};
    cluster_wait();
    if (warp >= kStoringWarps) return;
    if (threadIdx.x == 0) partials.open(kStoringWarps);
    float own[kBands][4 * groups];
#pragma unroll
    for (int band = 0; band < kBands; ++band) partials.scatter(sums[band], own[band], band * groups);
    partials.await();
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int slot = 0; slot < kBands * groups; ++slot) {
        const int band = slot / groups, group = slot % groups;
        float* sum = own[band] + 4 * group;
#pragma unroll
        for (int other = 0; other < SPLIT_K - 1; ++other) {
            const float4 part = partials.received(other, slot);
            sum[0] += part.x, sum[1] += part.y, sum[2] += part.z, sum[3] += part.w;
        }
        const int row = tile.row + first_row_of(warp, band) + lane / 4;
        const int column = tile.column + (partials.rank * groups + group) * 8 + lane % 4 * 2;
        write(p, tile.batch, row, column, pack_pair<T>(sum[0], sum[1]));
        write(p, tile.batch, row + 8, column, pack_pair<T>(sum[2], sum[3]));
    }
}
