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

// Warpgroups share out a tile's rows, or else each block of its keys.
constexpr int kConsumers = TILE_M / 64 * KEY_GROUPS, kGroupKeys = TILE_N / KEY_GROUPS;
using Team = Roles<kConsumers>;
// The copy engine pads a head with zeros up to whole panels.
constexpr int kQkPanels = tt::ceil_div(HDIM_Q, kPanel), kVPanels = tt::ceil_div(HDIM_V, kPanel);
constexpr int kQkSteps = tt::ceil_div(HDIM_Q, 16), kOutColumns = kVPanels * kPanel;

static_assert(TILE_M % 64 == 0, "a warpgroup takes 64 rows");
static_assert(KEY_GROUPS == 1 || (KEY_GROUPS == 2 && TILE_M == 64), "the merge is between two warpgroups");
static_assert(kGroupKeys % 16 == 0 && TILE_N <= 256, "a box has at most 256 rows, and P V takes 16 keys a step");
static_assert(SPLIT_KV * KEY_GROUPS == 1 || kSchedule == Schedule::single, "an exchange runs once");
static_assert(kOutColumns % (8 * SPLIT_KV * KEY_GROUPS) == 0, "a merge shares out groups of 8 columns");

constexpr int kReadyBarrier = 1, kMergeBarrier = 2, kFirstTurnBarrier = 3;

__device__ __forceinline__ int first_row_of(int warp) { return 16 * (KEY_GROUPS > 1 ? warp % 4 : warp); }
__device__ __forceinline__ int first_key_of(int warp) { return KEY_GROUPS > 1 ? warp / 4 * kGroupKeys : 0; }

// Row r of a tile is query `position + r / pack` of head `head + r % pack`. Its key blocks run from `last_block`
// down, so that the masked ones come first. No `blocks` means no more tiles.
struct Tile {
    int batch, head, position, last_block, blocks;
    // The last key that any row may see; -1 where this block of a split has none.
    int last_key;
};

// The last slot carries the rows' maxima and sums.
using GroupPartials = PairExchange<kOutColumns / 16 + 1>;
using ClusterPartials = ClusterExchange<SPLIT_KV, 128 * kConsumers, kOutColumns / 8 / KEY_GROUPS / SPLIT_KV + 1>;

// Offsets into shared memory.
constexpr int kQPanelBytes = TILE_M * kPanelRowBytes, kKvPanelBytes = TILE_N * kPanelRowBytes;
constexpr int kQBytes = kQkPanels * kQPanelBytes, kKBytes = kQkPanels * kKvPanelBytes;
constexpr int kVBytes = kVPanels * kKvPanelBytes;
constexpr int kKAt = Q_BUFFERS * kQBytes, kVAt = kKAt + STAGES * kKBytes, kStagingAt = kVAt + STAGES * kVBytes;
constexpr int kWarpStagingBytes = Staging<kPanel>::bytes;
constexpr int kPartialsAt = kStagingAt + Team::consumer_warps * kWarpStagingBytes;
constexpr int kQRingAt = kPartialsAt + ClusterPartials::bytes;
constexpr int kKRingAt = kQRingAt + Ring<Q_BUFFERS>::bytes, kVRingAt = kKRingAt + Ring<STAGES>::bytes;
constexpr int kLandedAt = kVRingAt + Ring<STAGES>::bytes, kTilesAt = kLandedAt + Barrier::bytes;
static_assert(kTilesAt + Q_BUFFERS * sizeof(Tile) <= SHARED_BYTES, "the runner's sum differs");
static_assert(KEY_GROUPS == 1 || GroupPartials::bytes <= kStagingAt - kKAt, "the merge reuses K's and V's buffers");

// [batch, head, position, dim], with strides in elements.
struct View {
    T* data;
    int64_t batch_stride, head_stride, row_stride;

    __device__ __forceinline__ T* row(int batch, int head, int position) const {
        return data + batch * batch_stride + head * head_stride + position * row_stride;
    }
};

struct Arguments {
    View q, k, v, o;
    unsigned* tiles_taken;
    float scale_log2;
    // Query i sees key j if j <= i + diagonal.
    int seqlen_q, seqlen_k, diagonal;
    // The copy engine takes three times as long to fill a row with zeros as to load one. So the last block of keys
    // moves back to start here, and the keys that it then repeats are masked.
    int last_start;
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

__device__ __forceinline__ int start_of(const Arguments& p, int block) { return min(block * TILE_N, p.last_start); }

// The producer leaves each tile's description beside its Q.
__device__ __forceinline__ Tile& posted_tile(int q_buffer) {
    return shared_at<Tile>(shared_base() + kTilesAt + q_buffer * sizeof(Tile));
}
