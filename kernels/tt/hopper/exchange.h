// Several parties each hold a partial result for one tile. Each takes a share of the columns, and the others send it
// their part of that share, straight from registers into shared memory. Each thread sends `Slots` groups of four
// floats to its twin in every other party.
#pragma once
#include <tt/hopper/barrier.h>

namespace tt::hopper {

// Between the blocks of a cluster, whose first `Threads` threads take part.
template <int Blocks, int Threads, int Slots> struct ClusterExchange {
    static constexpr int parties = Blocks, bytes = (Blocks - 1) * Slots * Threads * 16;
    uint32_t inbox;
    Barrier landed;
    uint32_t rank;

    // By one thread, once. `warps` is how many of each block send.
    __device__ __forceinline__ void open(int warps) const { landed.expect((Blocks - 1) * Slots * warps * 32 * 16); }

    __device__ __forceinline__ void send(uint32_t to, int slot, float x, float y, float z, float w) const {
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];"
                     ::"r"(in_block(place(rank - (rank > to), slot), to)), "r"(in_block(landed.address, to)), "f"(x),
                     "f"(y), "f"(z), "f"(w) : "memory");
    }

    __device__ __forceinline__ void await() const { landed.wait(0); }

    // `other` counts the blocks but this one, in order, so that sums come out the same on every run.
    __device__ __forceinline__ float4 received(int other, int slot) const {
        return shared_at<float4>(place(other, slot));
    }

private:
    __device__ __forceinline__ uint32_t place(uint32_t other, int slot) const {
        return inbox + ((other * Slots + slot) * Threads + threadIdx.x) * 16;
    }
};

// Between a block's first two warpgroups.
template <int Slots> struct PairExchange {
    static constexpr int parties = 2, bytes = Slots * 256 * 16;
    uint32_t inbox;
    int barrier;
    uint32_t rank;

    __device__ __forceinline__ void send(uint32_t, int slot, float x, float y, float z, float w) const {
        asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};"
                     ::"r"(inbox + (slot * 256 + (threadIdx.x ^ 128)) * 16), "f"(x), "f"(y), "f"(z), "f"(w) : "memory");
    }

    __device__ __forceinline__ void await() const { named_wait(barrier, 256); }

    __device__ __forceinline__ float4 received(int, int slot) const {
        return shared_at<float4>(inbox + (slot * 256 + threadIdx.x) * 16);
    }
};

// Sends each other party its share of `values`, from `first_slot` on, and keeps this one's in `own`.
template <class Exchange, int Share>
__device__ __forceinline__ void scatter(const Exchange& exchange, const float* values, float (&own)[Share],
                                        int first_slot = 0) {
#pragma unroll
    for (int to = 0; to < Exchange::parties; ++to) {
        const float* share = values + to * Share;
        if (to == exchange.rank) {
#pragma unroll
            for (int i = 0; i < Share; ++i) own[i] = share[i];
        } else {
#pragma unroll
            for (int i = 0; i < Share; i += 4)
                exchange.send(to, first_slot + i / 4, share[i], share[i + 1], share[i + 2], share[i + 3]);
        }
    }
}

}  // namespace tt::hopper
