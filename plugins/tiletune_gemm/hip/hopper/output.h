// From accumulators to C.
#pragma once
#include "products.h"

__device__ __forceinline__ int first_row_of(int warp, int band) {
    return (warp / 4 * kBands + band) * 64 + warp % 4 * 16;
}

// Kept out of line, so that the usual path stays short.
__device__ __noinline__ void write_elements(T* to, int count, uint32_t x, uint32_t y, uint32_t z, uint32_t w) {
    const uint32_t pairs[4] = {x, y, z, w};
#pragma unroll
    for (int i = 0; i < 8; ++i)
        if (i < count) reinterpret_cast<uint16_t*>(to)[i] = uint16_t(pairs[i / 2] >> i % 2 * 16);
}

// C from a tile's corner on. It writes as much of a vector as lies inside C.
struct Window {
    T* corner;
    int64_t row_stride;
    int rows, columns, aligned_columns;

    __device__ __forceinline__ Window(const Arguments& p, Tile tile)
        : corner(p.c + tile.batch * p.c_batch_stride + tile.row * p.c_row_stride + tile.column),
          row_stride(p.c_row_stride), rows(p.m - tile.row), columns(p.n - tile.column),
          aligned_columns(p.c_aligned ? columns : 0) {}

    __device__ __forceinline__ void write(int row, int column, uint4 eight) const {
        T* to = corner + row * row_stride + column;
        if (row >= rows) return;
        if (column + 8 <= aligned_columns) store_global(to, eight);
        else write_elements(to, columns - column, eight.x, eight.y, eight.z, eight.w);
    }

    __device__ __forceinline__ void write(int row, int column, uint32_t two) const {
        T* to = corner + row * row_stride + column;
        if (row >= rows) return;
        if (column + 2 <= aligned_columns) store_global(to, two);
        else write_elements(to, min(columns - column, 2), two, 0, 0, 0);
    }
};

// Writes finished tiles, each warp its own rows, a piece at a time.
struct Output {
    static constexpr int band_pieces = TILE_N / kPieceColumns, pieces = kBands * band_pieces;
    static constexpr int piece_pairs = kPieceColumns / 4;
    static_assert(pieces % STORE_BUFFERS == 0, "each tile starts on the first buffer");
    const Arguments& p;
    const TensorMap& map;
    int warp;
    uint32_t pairs[pieces][piece_pairs];
    Tile tile;
    int written = pieces;

    // A deferred store only rounds the sums here, and holds them for `write_next`.
    __device__ __forceinline__ void take(const Accumulators& sums, Tile finished) {
        tile = finished;
        if (warp >= kStoringWarps) return;
#pragma unroll
        for (int piece = 0; piece < pieces; ++piece) {
            const float* values = sums[piece / band_pieces] + piece % band_pieces * 2 * piece_pairs;
#pragma unroll
            for (int i = 0; i < piece_pairs; ++i) pairs[piece][i] = pack_pair<T>(values[2 * i], values[2 * i + 1]);
            if constexpr (kStore != Store::deferred) write_piece(piece);
        }
        if constexpr (kStore == Store::deferred) written = 0;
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
        write_rest();
        if constexpr (kStore != Store::vector) await_stores<0>();
    }

private:
    __device__ __forceinline__ void write_piece(int piece) {
        const int band = piece / band_pieces, offset = piece % band_pieces * kPieceColumns;
        if constexpr (SWAP) write_transposed(pairs[piece], piece % STORE_BUFFERS, band, offset);
        else write_straight(pairs[piece], piece % STORE_BUFFERS, band, offset);
    }

    __device__ __forceinline__ void write_straight(const uint32_t* values, int buffer, int band, int offset) {
        const int row = first_row_of(warp, band);
        const Piece staged{shared_base() + kOutputAt + (warp * STORE_BUFFERS + buffer) * Piece::bytes};
        if constexpr (kStore == Store::vector) {
            staged.put(values);
            const Window window(p, tile);
            staged.drain([&](int i, uint4 eight) { window.write(row + Piece::row(i), offset + Piece::column(), eight); });
        } else {
            await_stores<STORE_BUFFERS - 1>();
            __syncwarp();
            staged.put(values);
            expose_to_copies();
            __syncwarp();
            if (threadIdx.x % 32 == 0) store_box(map, staged.address, tile.column + offset, tile.row + row, tile.batch);
        }
    }

    // A warp's 16 rows would be a quarter of a line of C, so the warpgroup stages its piece together. The piece leaves
    // in boxes of 8 columns, since a tile's width is any multiple of that.
    __device__ __forceinline__ void write_transposed(const uint32_t* values, int buffer, int band, int offset) {
        using Staged = TransposedStaging<kPieceColumns>;
        const int group = warp / 4, row = tile.row + first_row_of(4 * group, band);
        const Staged staged{shared_base() + kOutputAt + (group * STORE_BUFFERS + buffer) * Staged::bytes};
        await_stores<STORE_BUFFERS - 1>();
        named_wait(kFirstStagingBarrier + group, 128);
        staged.put(values, warp % 4);
        expose_to_copies();
        named_wait(kFirstStagingBarrier + group, 128);
        if (threadIdx.x % 32 != 0) return;
#pragma unroll
        for (int first = 0; first < kPieceColumns; first += 32) {
            const int column = first + warp % 4 * 8;
            if (column < kPieceColumns && offset + column < tile.width)
                start_store(map, staged.address + column * 128, row, tile.column + offset + column, tile.batch);
        }
        commit_stores();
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
    for (int band = 0; band < kBands; ++band) scatter(partials, sums[band], own[band], band * groups);
    const Window window(p, tile);
    partials.await();
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int slot = 0; slot < kBands * groups; ++slot) {
        const int band = slot / groups, group = slot % groups;
        const float* mine = own[band] + 4 * group;
        float sum[4] = {};
        // In the order of K whichever block adds them, since tiles overlap at the edge and must agree there.
#pragma unroll
        for (int other = 0; other < SPLIT_K; ++other) {
            if (other == partials.rank) sum[0] += mine[0], sum[1] += mine[1], sum[2] += mine[2], sum[3] += mine[3];
            if (other == SPLIT_K - 1) break;
            const float4 part = partials.received(other, slot);
            sum[0] += part.x, sum[1] += part.y, sum[2] += part.z, sum[3] += part.w;
        }
        const int row = first_row_of(warp, band) + lane / 4;
        const int column = (partials.rank * groups + group) * 8 + lane % 4 * 2;
        window.write(row, column, pack_pair<T>(sum[0], sum[1]));
        window.write(row + 8, column, pack_pair<T>(sum[2], sum[3]));
    }
}
