// CDNA's matrix instructions.
#pragma once
#include <tt/layouts.h>

namespace tt {

// A lane holds `Elements` of each operand: up to 16 bytes, which feed as many instructions as that takes.
// Any order of k gives the same sum, so long as both operands have it. `Run` chooses the order.
template <class T, int Size, int Elements, int Run> struct Mfma {
    static constexpr int groups = 64 / Size;
    using A = LanePerRow<Size, Elements, Run, groups>;
    using B = A;
    using C = LanePerRow<Size, Size / groups, 4, groups>;
    using Sums = Vec<float, C::elements>;

#if TT_CDNA4
    static constexpr int per_instruction = same<T, fp32> ? 1 : Elements;
#else
    static constexpr int per_instruction = same<T, fp32> ? 1 : 4;
#endif
    static constexpr int instructions = Elements / per_instruction;

    // The hardware gives each lane a column of the result. Swapping the operands makes that a row.
    static TT_INLINE void multiply(Sums& c, const Vec<T, Elements>& a, const Vec<T, Elements>& b) {
        TT_UNROLL for (int i = 0; i < Elements; i += per_instruction)
            c.words = issue(b.template slice<per_instruction>(i), a.template slice<per_instruction>(i), c.words);
    }

  private:
    using Part = Vec<T, per_instruction>;

    static TT_INLINE auto issue(const Part& left, const Part& right, Words<float, C::elements> c) {
        if constexpr (same<T, fp32>) {
            if constexpr (Size == 32) return __builtin_amdgcn_mfma_f32_32x32x2f32(left[0], right[0], c, 0, 0, 0);
            else return __builtin_amdgcn_mfma_f32_16x16x4f32(left[0], right[0], c, 0, 0, 0);
        } else {
            using Native = Words<choose<same<T, fp16>, _Float16, choose<per_instruction == 8, __bf16, short>>,
                                 per_instruction>;
            const Native x = bit_cast<Native>(left), y = bit_cast<Native>(right);
            if constexpr (per_instruction == 4 && same<T, fp16>) {
                if constexpr (Size == 32) return __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, c, 0, 0, 0);
                else return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
            } else if constexpr (per_instruction == 4) {
                if constexpr (Size == 32) return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x, y, c, 0, 0, 0);
                else return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, c, 0, 0, 0);
#if TT_CDNA4
            } else if constexpr (same<T, fp16>) {
                if constexpr (Size == 32) return __builtin_amdgcn_mfma_f32_32x32x16_f16(x, y, c, 0, 0, 0);
                else return __builtin_amdgcn_mfma_f32_16x16x32_f16(x, y, c, 0, 0, 0);
            } else {
                if constexpr (Size == 32) return __builtin_amdgcn_mfma_f32_32x32x16_bf16(x, y, c, 0, 0, 0);
                else return __builtin_amdgcn_mfma_f32_16x16x32_bf16(x, y, c, 0, 0, 0);
#endif
            }
        }
    }
};

// The largest instruction that divides an M x N x K warp tile.
template <class T, int M, int N, int K, bool Chained> struct MfmaFor {
    static constexpr int size = M % 32 == 0 && N % 32 == 0 ? 32 : 16;
    static constexpr int elements = sizeof(T) == 2 && K % (8 * 64 / size) == 0 ? 8 : 4;
    using type = Mfma<T, size, elements, Chained ? 4 : elements>;
};

}  // namespace tt
