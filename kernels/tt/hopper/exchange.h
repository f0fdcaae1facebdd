// The blocks of a cluster each hold a partial result for one tile. Each takes a share of the columns, and the others
// send it their part of that share, straight from registers into its shared memory.
#pragma once
#include <tt/hopper/barrier.h>

namespace tt::hopper {

// Each of `Threads` threads sends `Slots` groups of four floats to its twin in every other block.
template <int Blocks, int Threads, int Slots> struct Exchange {
    static constexpr int bytes = (Blocks - 1) * Slots * Threads * 16;
    uint32_t inbox;
    Barrier landed;
    uint32_t rank;

    // By one thread, once. Only the first `warps` take part.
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

    // Sends each other block its share of `values`, from `first_slot` on, and keeps this block's in `own`.
    template <int Share>
    __device__ __forceinline__ void scatter(const float* values, float (&own)[Share], int first_slot = 0) const {
#pragma unroll
        for (int to = 0; to < Blocks; ++to) {
            const float* share = values + to * Share;
            if (to == rank) {
#pragma unroll
                for (int i = 0; i < Share; ++i) own[i] = share[i];
            } else {
#pragma unroll
                for (int i = 0; i < Share; i += 4)
                    send(to, first_slot + i / 4, share[i], share[i + 1], share[i + 2], share[i + 3]);
            }
        }
    }

private:
    __device__ __forceinline__ uint32_t place(uint32_t other, int slot) const {
        return inbox + ((other * Slots + slot) * Threads + threadIdx.x) * 16;
    }
};

}  // namespace tt::hopper
