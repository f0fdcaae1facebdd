// The hopper GEMM's shape: its arguments, its shared memory, and which tile a block takes next.
#pragma once
#include <tt/divisor.h>
#include <tt/hopper/exchange.h>
#include <tt/hopper/staging.h>
#include <tt/hopper/tma.h>
#include <tt/hopper/wgmma.h>
#if SWAP
#include <tt/hopper/wgmma_odd_widths.h>
#endif

using namespace tt::hopper;
using T = tt::DTYPE;
using Team = Roles<CONSUMERS>;

enum class Store { vector, tma, deferred };
constexpr Store kStore = Store::STORE;

constexpr int kSharers = CLUSTER_M * CLUSTER_N;
constexpr int kCluster = kSharers * SPLIT_K;
// A tile under 64 rows still runs 64-row products. Their other rows read what lies after it, and are dropped.
constexpr int kBands = tt::ceil_div(TILE_M, 64 * CONSUMERS);
constexpr int kStoringWarps = TILE_M < 64 ? TILE_M / 16 : Team::consumer_warps;
constexpr int kPanels = TILE_K / kPanel, kBandBytes = 64 * kPanelRowBytes;
constexpr int kPieceColumns = TILE_N % 64 == 0 ? 64 : TILE_N % 32 == 0 ? 32 : 16;

static_assert(TILE_M < 64 ? CONSUMERS == 1 : TILE_M % (64 * CONSUMERS) == 0, "a product has 64 rows");
static_assert(TILE_N % 16 == 0 && TILE_N <= 256, "a product has at most 256 columns, staged 16 at a time");
static_assert(kSharers == 1 || SPLIT_K == 1, "a cluster either shares operands or splits K");
static_assert(TILE_N % (8 * SPLIT_K) == 0, "the blocks of a split share out groups of 8 columns");
static_assert(STAGGER < STAGES, "the ring must hold the steps by which a warpgroup leads");
static_assert(!SWAP || (TILE_M >= 64 && B_K_CONTIGUOUS && kStore != Store::vector),
              "whole warpgroups write a transposed tile, by the copy engine, and its width is a count of B's rows");

// Each warpgroup has a barrier for staging, and one that it shares with the next for the stagger.
constexpr int kReadyBarrier = 1, kFirstStagingBarrier = 2, kFirstStaggerBarrier = kFirstStagingBarrier + CONSUMERS;

using Piece = Staging<kPieceColumns>;
using Partials = ClusterExchange<SPLIT_K, 32 * kStoringWarps, kBands * TILE_N / 8 / SPLIT_K>;

// Offsets into shared memory.
constexpr int kAStageBytes = TILE_M * TILE_K * 2, kBStageBytes = TILE_N * TILE_K * 2;
constexpr int kBAt = STAGES * kAStageBytes;
constexpr int kOutputAt = kBAt + STAGES * kBStageBytes;
constexpr int kRingAt = kOutputAt + (SPLIT_K > 1 ? Partials::bytes : kStoringWarps * STORE_BUFFERS * Piece::bytes);
constexpr int kPartialsLandedAt = kRingAt + Ring<STAGES>::bytes;
static_assert(kPartialsLandedAt + Barrier::bytes <= SHARED_BYTES, "the runner's sum differs");
static_assert(kBAt + (64 - TILE_M) * kPanelRowBytes <= SHARED_BYTES, "the dropped rows are read too");

// A or B. Its rows are those that are contiguous in memory.
struct Operand {
    const T* data;
    int64_t batch_stride, stride;
    // `batch_step` is 0 where one matrix serves the whole batch, else 1.
    int batch_step, box_rows;
};

struct Arguments {
    Operand a, b;
    T* c;
    int64_t c_batch_stride, c_row_stride;
    int m, n, k, k_steps;
    // The copy engine takes three times as long to fill a row with zeros as to load one. So a tile at the edge moves
    // back to start here at the latest, repeating some of its neighbour's work, and a stage may be only partly filled.
    int last_row, last_column, stage_bytes;
    // With SWAP, the tiles of a row share out its columns: the first `narrow_tiles` take this many, the rest 8 more.
    int narrow_width, narrow_tiles;
    // Whether rows of C start on 16 bytes.
    int c_aligned;
    // A patch is the tiles of one cluster, and a strip is some rows of patches.
    int patches, patches_n, whole_strips;
    tt::Divisor matrix_patches, strip_patches, strip_rows, last_strip_rows;
};

struct Tile {
    int batch, row, column;
    // Where the tile would start had it not moved back. Rows before it are its neighbour's too.
    int own_row;
    int width;
};

// Blocks that run together work down a strip's columns, so that L2 holds what they share. Odd strips run backwards,
// to start on the columns of B that the last one ended with. Strips are of C even with SWAP: neighbouring blocks get
// neighbouring multiprocessors, and those should share B, which more often comes from memory.
__device__ __forceinline__ Tile tile_of(const Arguments& p, int patch) {
    const int batch = p.matrix_patches.take(patch);
    const int strip = p.strip_patches.take(patch);
    int along = p.strip_rows.unless(strip >= p.whole_strips, p.last_strip_rows).take(patch);
    if (strip % 2) along = p.patches_n - 1 - along;
    const int down = strip * p.strip_rows.value + patch, rank = blockIdx.x % kSharers;
    const int row = SWAP ? along : down, column = SWAP ? down : along;
    const int own_row = (row * CLUSTER_M + rank % CLUSTER_M) * TILE_M;
    const int across = column * CLUSTER_N + rank / CLUSTER_M;
    Tile tile{batch, min(own_row, p.last_row), min(across * TILE_N, p.last_column), own_row, TILE_N};
    if constexpr (SWAP) {
        tile.column = across * p.narrow_width + 8 * max(across - p.narrow_tiles, 0);
        tile.width = p.narrow_width + 8 * (across >= p.narrow_tiles);
    }
    return tile;
}

// Where this block's part of K starts (0) or ends (1), in steps.
__device__ __forceinline__ int k_bound(const Arguments& p, int end) {
    return p.k_steps * (blockIdx.x % SPLIT_K + end) / SPLIT_K;
}
