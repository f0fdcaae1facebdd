// RDNA's 16x16x16 matrix instructions, on waves of 32.
#pragma once
#include <tt/layouts.h>

namespace tt {

template <class T> struct Wmma {
#if TT_RDNA3
    // Both halves of the wave hold the whole operand. They get the even and the odd columns of the result.
    using A = LanePerRow<16, 16, 16, 1>;
    using C = LanePerRow<16, 8, 1, 2>;
#else
    // The hardware numbers k differently, but alike in both operands, so the sum is the same.
    using A = LanePerRow<16, 8, 8, 2>;
    using C = A;
#endif
    using B = A;
    static constexpr int instructions = 1;

    // The hardware gives each lane a column of the result. Swapping the operands makes that a row.
    static TT_INLINE void multiply(Vec<float, 8>& c, const Vec<T, A::elements>& a, const Vec<T, A::elements>& b) {
        using Native = Words<choose<same<T, fp16>, _Float16, short>, A::elements>;
        const Native x = bit_cast<Native>(b), y = bit_cast<Native>(a);
#if TT_RDNA3
        if constexpr (same<T, fp16>) c.words = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, c.words);
        else c.words = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, c.words);
#else
        if constexpr (same<T, fp16>) c.words = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, c.words);
        else c.words = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, c.words);
#endif
    }
};

}  // namespace tt
