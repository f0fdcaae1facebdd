// What HIP has and NVRTC's built-in header lacks: wave functions with no mask, and float minimum and maximum.
#pragma once
#include <hip/detail/language.h>

// HIP's forms take the lanes that are active. A full mask would hang in a divergent branch, but `__activemask` may
// miss lanes that have yet to reconverge, so these require every lane that has not exited.
#define TT_SHUFFLE(name)                                                          \
    template <class T> TT_INLINE T hip##name(T value, int lane, int width = 32) { \
        return name##_sync(0xffffffffu, value, lane, width);                      \
    }
TT_SHUFFLE(__shfl)
TT_SHUFFLE(__shfl_up)
TT_SHUFFLE(__shfl_down)
TT_SHUFFLE(__shfl_xor)
#undef TT_SHUFFLE
#define __shfl hip__shfl
#define __shfl_up hip__shfl_up
#define __shfl_down hip__shfl_down
#define __shfl_xor hip__shfl_xor
#define __ballot(predicate) ((unsigned long long)__ballot_sync(0xffffffffu, predicate))
#define __any(predicate) __any_sync(0xffffffffu, predicate)
#define __all(predicate) __all_sync(0xffffffffu, predicate)

TT_INLINE unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// Floats of one sign order as their bits do: rising when positive, falling when negative.
TT_INLINE float atomicMax(float* address, float value) {
    return __float_as_int(value) >= 0 ? __int_as_float(atomicMax((int*)address, __float_as_int(value)))
                                      : __uint_as_float(atomicMin((unsigned*)address, __float_as_uint(value)));
}
TT_INLINE float atomicMin(float* address, float value) {
    return __float_as_int(value) >= 0 ? __int_as_float(atomicMin((int*)address, __float_as_int(value)))
                                      : __uint_as_float(atomicMax((unsigned*)address, __float_as_uint(value)));
}
TT_INLINE float atomicSub(float* address, float value) { return atomicAdd(address, -value); }
TT_INLINE unsigned long atomicAdd(unsigned long* address, unsigned long value) {
    return atomicAdd((unsigned long long*)address, value);
}
TT_INLINE float unsafeAtomicAdd(float* address, float value) { return atomicAdd(address, value); }
