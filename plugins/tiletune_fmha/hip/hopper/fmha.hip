// Attention for Hopper. Each step starts Q K for one block of keys and P V for the block before, and computes the
// softmax while P V runs. The steps run on from one tile into the next, so the matrix units never drain between tiles.
#include "output.h"
#include "producer.h"

struct Consumer {
    const Arguments& p;
    const int warp;
    Ring<Q_BUFFERS> q_ring{shared_base() + kQRingAt};
    Ring<STAGES> k_ring{shared_base() + kKRingAt}, v_ring{shared_base() + kVRingAt};
    Tile tile;
    int last_visible[2], least_visible;
    uint32_t q[Q_REGS ? 4 * kQkSteps : 1], weights[kGroupKeys / 4];
    Scores scores;
    Weighted out;
    Softmax softmax;

    // Warpgroups start their products in turn, so that one's softmax runs under another's products.
    __device__ __forceinline__ void await_turn() const {
        if constexpr (PINGPONG) named_wait(kFirstTurnBarrier + warp / 4, 256);
    }

    __device__ __forceinline__ void pass_turn() const {
        if constexpr (PINGPONG) named_arrive(kFirstTurnBarrier + (warp / 4 + 1) % kConsumers, 256);
    }

    __device__ __forceinline__ void release_q() {
        __syncwarp();
        q_ring.release();
        q_ring.advance();
    }

    __device__ __forceinline__ Tile await_tile() const {
        q_ring.await_full();
        return posted_tile(q_ring.stage);
    }

    __device__ __forceinline__ void enter(const Tile& next) {
        tile = next;
        softmax.reset();
        const auto visible_from = [&](int row) {
            return CAUSAL ? min(tile.last_key, tile.position + p.pack.quotient(row) + p.diagonal) : tile.last_key;
        };
        const int row = first_row_of(warp) + lane_row();
        last_visible[0] = visible_from(row), last_visible[1] = visible_from(row + 8);
        least_visible = visible_from(first_row_of(warp));
        if constexpr (Q_REGS) {
            const uint32_t rows = shared_base() + q_ring.stage * kQBytes + first_row_of(warp) * kPanelRowBytes;
#pragma unroll
            for (int k = 0; k < kQkSteps; ++k) load_operand(q + 4 * k, rows + k / 4 * kQPanelBytes, k % 4);
            pin(q);
        }
        k_ring.await_full();
    }

    __device__ __forceinline__ void start_scores() {
        const Descriptor queries(shared_base() + q_ring.stage * kQBytes + first_row_of(warp) / 64 * 64 * kPanelRowBytes);
        const Descriptor keys(shared_base() + kKAt + k_ring.stage * kKBytes + first_key_of(warp) * kPanelRowBytes);
        await_turn();
        begin_products();
#pragma unroll
        for (int k = 0; k < kQkSteps; ++k) {
            const int within = k % 4 * kStepBytes<true>;
            const uint64_t key_step = keys.at(k / 4 * kKvPanelBytes + within);
            if constexpr (Q_REGS) Wgmma<T, kGroupKeys>::run<0>(scores, q + 4 * k, key_step, k > 0);
            else Wgmma<T, kGroupKeys>::run<0, 0>(scores, queries.at(k / 4 * kQPanelBytes + within), key_step, k > 0);
        }
        commit_products();
    }

    __device__ __forceinline__ void start_values() {
        const Descriptor values(shared_base() + kVAt + v_ring.stage * kVBytes + first_key_of(warp) * kPanelRowBytes,
                                kKvPanelBytes);
        v_ring.await_full();
        pin(out), pin(weights);
        begin_products();
#pragma unroll
        for (int k = 0; k < kGroupKeys / 16; ++k)
            Wgmma<T, kOutColumns>::run<1>(out, weights + 4 * k, values.at(k * kStepBytes<false>), true);
        commit_products();
    }

    // `Pending` is 1 while a P V runs behind the scores. `step` counts the tile's blocks.
    template <int Pending, bool First> __device__ __forceinline__ void finish_scores(int step = 0) {
        pass_turn();
        await_products<Pending>();
        pin(scores);
        k_ring.release();
        k_ring.advance();
        if (kSchedule != Schedule::single && step == (Q_REGS ? 0 : tile.blocks - 1)) release_q();
        const int block = tile.last_block - step;
        const int first_key = (First ? start_of(p, block) : block * TILE_N) + first_key_of(warp);
        if (First && first_key < block * TILE_N) Softmax::mask_before(scores, block * TILE_N - first_key);
        if (first_key + kGroupKeys - 1 > least_visible)
            Softmax::mask(scores, last_visible[0] - first_key, last_visible[1] - first_key);
        softmax.weigh(scores, p.scale_log2, First);
        pin(scores);
        // The sums are never negative. A branch on them keeps the assembler from moving the softmax below the wait
        // for P V, which would undo their overlap.
        const bool weighed = Pending == 0 || !(softmax.sum[0] + softmax.sum[1] < 0);
        if (step + 1 < tile.blocks && weighed) k_ring.await_full();
    }

    __device__ __forceinline__ void finish_values() {
        await_products<0>();
        pin(out), pin(weights);
        v_ring.release();
        v_ring.advance();
    }

    __device__ __forceinline__ void clear_out() {
#pragma unroll
        for (float& value : out) value = 0;
    }

    __device__ __forceinline__ void run() {
        if (warp / 4 == kConsumers - 1) pass_turn();
        enter(await_tile());
        start_scores();
        finish_scores<0, true>();
        while (true) {
            clear_out();
            pack<T>(weights, scores);
#pragma unroll 1
            for (int step = 1; step < tile.blocks; ++step) {
                start_scores();
                start_values();
                finish_scores<1, false>(step);
                finish_values();
                pack<T>(weights, scores);
                softmax.rescale(out);
            }
            if constexpr (kSchedule == Schedule::single) break;
            const Tile next = await_tile(), ending = tile;
            if (next.blocks == 0) break;
            const Softmax ended = softmax;
            enter(next);
            start_scores();
            start_values();
            finish_scores<1, true>();
            finish_values();
            merge_and_write(p, ending, warp, Output(p, ending, warp), whole(out, ended));
        }
        start_values();
        const Output output(p, tile, warp);
        finish_values();
        merge_and_write(p, tile, warp, output, whole(out, softmax));
    }
};

extern "C" __global__ void __launch_bounds__(Team::threads, 1)
    fmha(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v,
         const __grid_constant__ Arguments p) {
    constexpr int ready_threads = 32 * (Team::consumer_warps + 1);
    const int warp = warp_index();
    if (warp == Team::consumer_warps) {
        if (elected()) {
            prefetch(k), prefetch(q), prefetch(v);
            Ring<Q_BUFFERS>{shared_base() + kQRingAt}.init(Team::consumer_warps);
            Ring<STAGES>{shared_base() + kKRingAt}.init(Team::consumer_warps);
            Ring<STAGES>{shared_base() + kVRingAt}.init(Team::consumer_warps);
            if constexpr (SPLIT_KV > 1) Barrier{shared_base() + kLandedAt}.init(1);
            publish_barriers();
        }
        __syncwarp();
        named_arrive(kReadyBarrier, ready_threads);
    }
    if constexpr (SPLIT_KV > 1) cluster_arrive();
    if (warp >= Team::consumer_warps) {
        Team::become_producer();
        if (warp == Team::consumer_warps && elected()) produce(q, k, v, p);
    } else {
        if constexpr (PREFETCH) prefetch_first_tile(p);
        Team::become_consumer();
        named_wait(kReadyBarrier, ready_threads);
        Consumer{p, warp}.run();
    }
}
