// The thread that chooses tiles and loads their Q, K and V.
#pragma once
#include "plan.h"

template <int Panels, int Stages>
__device__ __forceinline__ void load_keys(Ring<Stages>& ring, int at, const TensorMap& map, int batch, int head,
                                          int key) {
    constexpr int bytes = Panels * kKvPanelBytes;
    ring.await_empty();
    ring.full().expect(bytes);
#pragma unroll
    for (int panel = 0; panel < Panels; ++panel)
        load_box(shared_base() + at + ring.stage * bytes + panel * kKvPanelBytes, map, ring.full(),
                 STREAM_KV ? Keep::briefly : Keep::normal, panel * kPanel, key, head, batch);
    ring.advance();
}

__device__ __forceinline__ int next_index(const Arguments& p, int round) {
    // Every tile is followed by one increment, so the counter wraps to zero for the next call.
    if constexpr (kSchedule == Schedule::dynamic) return gridDim.x + atomicInc(p.tiles_taken, p.tiles - 1);
    // Odd rounds run backwards, which pairs long tiles with short ones.
    return round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
}

__device__ __forceinline__ void produce(const TensorMap& q, const TensorMap& k, const TensorMap& v,
                                        const Arguments& p) {
    const uint32_t shared = shared_base();
    Ring<Q_BUFFERS> q_ring{shared + kQRingAt};
    Ring<STAGES> k_ring{shared + kKRingAt}, v_ring{shared + kVRingAt};
    int index = blockIdx.x / SPLIT_KV;
    for (int round = 1; index < p.tiles; ++round) {
        const Tile tile = tile_of(p, index);
        const int kv_head = p.group.quotient(tile.head), first_block = tile.last_block - tile.blocks + 1;
        load_keys<kQkPanels>(k_ring, kKAt, k, tile.batch, kv_head, start_of(p, tile.last_block));
        q_ring.await_empty();
        posted_tile(q_ring.stage) = tile;
        q_ring.full().expect(kQkPanels * p.tile_positions * p.pack.value * kPanelRowBytes);
#pragma unroll
        for (int panel = 0; panel < kQkPanels; ++panel)
            load_box(shared + q_ring.stage * kQBytes + panel * kQPanelBytes, q, q_ring.full(), Keep::normal,
                     panel * kPanel, tile.head, tile.position, tile.batch);
        q_ring.advance();
        // A step needs the next K together with this V, and K's buffer comes free first.
#pragma unroll 1
        for (int block = tile.last_block; block > first_block; --block) {
            load_keys<kQkPanels>(k_ring, kKAt, k, tile.batch, kv_head, start_of(p, block - 1));
            load_keys<kVPanels>(v_ring, kVAt, v, tile.batch, kv_head, start_of(p, block));
        }
        index = next_index(p, round);
        load_keys<kVPanels>(v_ring, kVAt, v, tile.batch, kv_head, start_of(p, first_block));
        if constexpr (kSchedule == Schedule::single) return;
    }
    q_ring.await_empty();
    posted_tile(q_ring.stage).blocks = 0;
    q_ring.full().arrive();
}

// The consumers have nothing to do until the first tile lands, so they start its lines on their way from memory.
__device__ __forceinline__ void prefetch_first_tile(const Arguments& p) {
    const Tile tile = tile_of(p, blockIdx.x / SPLIT_KV);
    const auto prefetch_row = [&](const View& view, int head, int position, int panels) {
        const T* row = view.row(tile.batch, head, position);
#pragma unroll
        for (int panel = 0; panel < panels; ++panel) prefetch_line(row + panel * kPanel);
    };
    int head = threadIdx.x;
    const int offset = p.pack.take(head), key = start_of(p, tile.last_block) + threadIdx.x;
    if (offset < p.tile_positions && tile.position + offset < p.seqlen_q)
        prefetch_row(p.q, tile.head + head, tile.position + offset, kQkPanels);
    if (threadIdx.x < TILE_N && key < p.seqlen_k) {
        prefetch_row(p.k, p.group.quotient(tile.head), key, kQkPanels);
        prefetch_row(p.v, p.group.quotient(tile.head), key, kVPanels);
    }
}
