// A warp's 16 rows of an accumulator pass through shared memory, so that they reach global memory as whole lines.
#pragma once
#include <tt/hopper/roles.h>

namespace tt::hopper {

// The swizzle is the copy engine's for rows of this width, and free of bank conflicts both ways.
template <int Columns> struct Staging {
    static_assert(Columns == 16 || Columns == 32 || Columns == 64, "a swizzle spans 32, 64 or 128 bytes");
    static constexpr int vectors = Columns / 8;
    static constexpr int bytes = 16 * Columns * 2;
    uint32_t address;

    __device__ __forceinline__ uint32_t vector_at(uint32_t row, uint32_t vector) const {
        const uint32_t offset = (row * vectors + vector) * 16;
        return address + (offset ^ (offset >> 7) % vectors << 4);
    }

    // `pairs` are Columns / 4 packed registers.
    __device__ __forceinline__ void put(const uint32_t* pairs) const {
        const uint32_t lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < Columns / 16; ++i)
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         ::"r"(vector_at(lane % 16, 2 * i + lane / 16)), "r"(pairs[4 * i]), "r"(pairs[4 * i + 1]),
                         "r"(pairs[4 * i + 2]), "r"(pairs[4 * i + 3]) : "memory");
    }

    // Calls write(row, column, eight elements) for this lane's share.
    template <class Write> __device__ __forceinline__ void drain(Write write) const {
        const uint32_t lane = threadIdx.x % 32;
        __syncwarp();
        uint4 held[Columns / 16];
#pragma unroll
        for (int i = 0; i < Columns / 16; ++i)
            held[i] = shared_at<uint4>(vector_at(i * (32 / vectors) + lane / vectors, lane % vectors));
#pragma unroll
        for (int i = 0; i < Columns / 16; ++i) write(i * (32 / vectors) + lane / vectors, lane % vectors * 8, held[i]);
        __syncwarp();
    }
};

}  // namespace tt::hopper
