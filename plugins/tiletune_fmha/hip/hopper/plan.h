// The hopper attention kernel's shape: its arguments, its shared memory, and the work of one tile.
#pragma once
#include <tt/divisor.h>
#include <tt/hopper/exchange.h>
#include <tt/hopper/math.h>
#include <tt/hopper/staging.h>
#include <tt/hopper/tma.h>
#include <tt/hopper/wgmma.h>

using namespace tt::hopper;
using T = tt::DTYPE;

enum class Schedule { single, persistent, dynamic };
constexpr Schedule kSchedule = Schedule::SCHEDULE;

constexpr int kConsumers = TILE_M / 64;
using Team = Roles<kConsumers>;
// The copy engine pads a head with zeros up to whole panels.
constexpr int kQkPanels = tt::ceil_div(HDIM_Q, kPanel), kVPanels = tt::ceil_div(HDIM_V, kPanel);
constexpr int kQkSteps = tt::ceil_div(HDIM_Q, 16), kOutColumns = kVPanels * kPanel;

static_assert(TILE_M % 64 == 0, "a warpgroup takes 64 rows");
static_assert(TILE_N % 16 == 0 && TILE_N <= 256, "a product has at most 256 columns, and P V takes 16 keys a step");
static_assert(SPLIT_KV == 1 || kSchedule == Schedule::single, "the exchange runs once");
static_assert(kOutColumns % (8 * SPLIT_KV) == 0, "the blocks of a split share out groups of 8 columns");

// Row r of a tile is query `position + r / pack` of head `head + r % pack`. Its key blocks run from `last_block`
// down, so that the masked ones come first. No `blocks` means no more tiles.
struct Tile {
    int batch, head, position, last_block, blocks;
    // The last key that any row may see; -1 where this block of a split has none.
    int last_key;
};

using Piece = Staging<kPanel>;
constexpr int kShareGroups = kOutColumns / 8 / SPLIT_KV;
// The last slot carries the rows' maxima and sums.
using Partials = Exchange<SPLIT_KV, 128 * kConsumers, kShareGroups + 1>;

// Offsets into shared memory.
constexpr int kQPanelBytes = TILE_M * kPanelRowBytes, kKvPanelBytes = TILE_N * kPanelRowBytes;
constexpr int kQBytes = kQkPanels * kQPanelBytes, kKBytes = kQkPanels * kKvPanelBytes;
constexpr int kVBytes = kVPanels * kKvPanelBytes;
constexpr int kKAt = Q_BUFFERS * kQBytes, kVAt = kKAt + STAGES * kKBytes, kOutputAt = kVAt + STAGES * kVBytes;
constexpr int kQRingAt = kOutputAt + (SPLIT_KV > 1 ? Partials::bytes : Team::consumer_warps * Piece::bytes);
constexpr int kKRingAt = kQRingAt + Ring<Q_BUFFERS>::bytes, kVRingAt = kKRingAt + Ring<STAGES>::bytes;
constexpr int kPartialsLandedAt = kVRingAt + Ring<STAGES>::bytes, kTilesAt = kPartialsLandedAt + Barrier::bytes;
static_assert(kTilesAt + Q_BUFFERS * sizeof(Tile) <= SHARED_BYTES, "the runner's sum differs");

struct Arguments {
    T* o;
    unsigned* tiles_taken;
    int64_t o_batch_stride, o_head_stride, o_row_stride;
    float scale_log2;
    // Query i sees key j if j <= i + diagonal.
    int seqlen_q, seqlen_k, diagonal;
    int tiles, query_tiles, tile_positions, whole_sections;
    // A unit is the `pack` heads that share tiles, and a section is as many units as have their keys fit in L2.
    tt::Divisor pack, group, batch_units, section_tiles, section_units, last_section_units;
};

// Within a section the last queries come first: under a mask they are the longest, and short ones fill the tail.
__device__ __forceinline__ Tile tile_of(const Arguments& p, int index) {
    const int section = p.section_tiles.take(index);
    const int from_end = p.section_units.unless(section >= p.whole_sections, p.last_section_units).take(index);
    int unit = section * p.section_units.value + index;
    const int batch = p.batch_units.take(unit), position = (p.query_tiles - 1 - from_end) * p.tile_positions;
    int last_key = p.seqlen_k - 1;
    if constexpr (CAUSAL) last_key = min(last_key, min(position + p.tile_positions, p.seqlen_q) - 1 + p.diagonal);
    const int blocks = max(last_key + TILE_N, 0) / TILE_N, rank = blockIdx.x % SPLIT_KV;
    const int first = blocks * rank / SPLIT_KV, end = blocks * (rank + 1) / SPLIT_KV;
    // With no keys, one block that is wholly masked gives the zeros.
    if (first == end) return {batch, int(unit * p.pack.value), position, 0, 1, -1};
    return {batch, int(unit * p.pack.value), position, end - 1, end - first, last_key};
}

// The producer leaves each tile's description beside its Q.
__device__ __forceinline__ Tile& posted_tile(int q_buffer) {
    return shared_at<Tile>(shared_base() + kTilesAt + q_buffer * sizeof(Tile));
}
