// Indices, barriers and wave functions, on AMD's builtins.
#pragma once
#include <hip/detail/vectors.h>

constexpr int warpSize = TT_WAVE_SIZE;

namespace hip_detail {

// The start of the hidden kernel arguments of code object v5.
struct LaunchSizes {
    uint32_t blocks[3];
    uint16_t threads[3];
};
TT_INLINE const LaunchSizes& launch_sizes() { return *(const LaunchSizes*)__builtin_amdgcn_implicitarg_ptr(); }

#define TT_INDEX(Type, get_x, get_y, get_z)                                         \
    struct Type {                                                                   \
        static TT_INLINE unsigned read_x() { return get_x; }                        \
        static TT_INLINE unsigned read_y() { return get_y; }                        \
        static TT_INLINE unsigned read_z() { return get_z; }                        \
        __declspec(property(get = read_x)) unsigned x;                              \
        __declspec(property(get = read_y)) unsigned y;                              \
        __declspec(property(get = read_z)) unsigned z;                              \
        TT_INLINE operator dim3() const { return {read_x(), read_y(), read_z()}; }  \
        TT_INLINE operator uint3() const { return {read_x(), read_y(), read_z()}; } \
    };
TT_INDEX(ThreadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
         __builtin_amdgcn_workitem_id_z())
TT_INDEX(BlockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
         __builtin_amdgcn_workgroup_id_z())
TT_INDEX(BlockDim, launch_sizes().threads[0], launch_sizes().threads[1], launch_sizes().threads[2])
TT_INDEX(GridDim, launch_sizes().blocks[0], launch_sizes().blocks[1], launch_sizes().blocks[2])
#undef TT_INDEX

template <class T> TT_INLINE T from_lane(T value, int lane) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}

}  // namespace hip_detail

static constexpr __device__ hip_detail::ThreadIdx threadIdx{};
static constexpr __device__ hip_detail::BlockIdx blockIdx{};
static constexpr __device__ hip_detail::BlockDim blockDim{};
static constexpr __device__ hip_detail::GridDim gridDim{};

TT_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
TT_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
TT_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

TT_INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

TT_INLINE void __syncwarp(unsigned long long = ~0ull) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

TT_INLINE unsigned __lane_id() {
    unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return warpSize == 64 ? __builtin_amdgcn_mbcnt_hi(~0u, low) : low;
}
TT_INLINE unsigned long long __lanemask_lt() { return (1ull << __lane_id()) - 1; }

TT_INLINE unsigned long long __ballot(int predicate) {
#if TT_WAVE_SIZE == 64
    return __builtin_amdgcn_ballot_w64(predicate);
#else
    return __builtin_amdgcn_ballot_w32(predicate);
#endif
}
TT_INLINE unsigned long long __activemask() { return __ballot(1); }
TT_INLINE int __any(int predicate) { return __ballot(predicate) != 0; }
TT_INLINE int __all(int predicate) { return __ballot(!predicate) == 0; }
TT_INLINE unsigned long long __ballot_sync(unsigned long long mask, int is) { return __ballot(is) & mask; }
TT_INLINE int __any_sync(unsigned long long mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
TT_INLINE int __all_sync(unsigned long long mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

template <class T> TT_INLINE T __shfl(T value, int lane, int width = warpSize) {
    return hip_detail::from_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class T> TT_INLINE T __shfl_up(T value, unsigned delta, int width = warpSize) {
    unsigned self = __lane_id();
    return hip_detail::from_lane(value, (self & (width - 1)) < delta ? self : self - delta);
}
template <class T> TT_INLINE T __shfl_down(T value, unsigned delta, int width = warpSize) {
    unsigned self = __lane_id();
    return hip_detail::from_lane(value, (self & (width - 1)) + delta >= unsigned(width) ? self : self + delta);
}
template <class T> TT_INLINE T __shfl_xor(T value, int mask, int width = warpSize) {
    int self = __lane_id(), other = self ^ mask;
    return hip_detail::from_lane(value, other >= ((self + width) & -width) ? self : other);
}

#define TT_MASKED(name)                                                                                       \
    template <class T> TT_INLINE T name##_sync(unsigned long long, T value, int lane, int width = warpSize) { \
        return name(value, lane, width);                                                                      \
    }
TT_MASKED(__shfl)
TT_MASKED(__shfl_up)
TT_MASKED(__shfl_down)
TT_MASKED(__shfl_xor)
#undef TT_MASKED

TT_INLINE int __syncthreads_count(int predicate) {
    __shared__ int count;
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) count = 0;
    __syncthreads();
    if (predicate) __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
    __syncthreads();
    int result = count;
    __syncthreads();
    return result;
}
TT_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
TT_INLINE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
