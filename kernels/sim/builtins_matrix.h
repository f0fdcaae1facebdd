// MFMA and WMMA, with clang's own signatures. Included by sim/builtins.h.
#pragma once

namespace tt_sim {

using Half4 = Vector<_Float16, 4>;
using Half8 = Vector<_Float16, 8>;
using Half16 = Vector<_Float16, 16>;
using Short4 = Vector<short, 4>;
using Short8 = Vector<short, 8>;
using Short16 = Vector<short, 16>;
using Float4 = Vector<float, 4>;
using Float8 = Vector<float, 8>;
using Float16 = Vector<float, 16>;

template <class In, class Out> TT_BUILTIN Out multiply(Operation instruction, In a, In b, Out c) {
    meet(instruction, &a, &b, &c);
    return c;
}

}  // namespace tt_sim

#define TT_MFMA(name, instruction, In, Out)                                                                  \
    TT_BUILTIN Out __builtin_amdgcn_mfma_f32_##name(In a, In b, Out c, int cbsz, int abid, int blgp)         \
        __attribute__((diagnose_if(cbsz || abid || blgp, "the simulator has no MFMA modifiers", "error"))) { \
        return tt_sim::multiply(tt_sim::Operation::mfma_##instruction, a, b, c);                             \
    }
#define TT_WMMA(name, instruction, In)                                                                  \
    TT_BUILTIN tt_sim::Float8 __builtin_amdgcn_wmma_f32_16x16x16_##name(In a, In b, tt_sim::Float8 c) { \
        return tt_sim::multiply(tt_sim::Operation::wmma_##instruction, a, b, c);                        \
    }

#if TT_WAVE_SIZE == 64
TT_MFMA(16x16x4f32, 16x16x4_f32, float, tt_sim::Float4)
TT_MFMA(32x32x2f32, 32x32x2_f32, float, tt_sim::Float16)
TT_MFMA(16x16x16f16, 16x16x16_f16, tt_sim::Half4, tt_sim::Float4)
TT_MFMA(32x32x8f16, 32x32x8_f16, tt_sim::Half4, tt_sim::Float16)
TT_MFMA(16x16x16bf16_1k, 16x16x16_bf16, tt_sim::Short4, tt_sim::Float4)
TT_MFMA(32x32x8bf16_1k, 32x32x8_bf16, tt_sim::Short4, tt_sim::Float16)
#endif
#ifdef TT_CDNA4
namespace tt_sim {
using Bfloat8 = Vector<__bf16, 8>;
}
TT_MFMA(16x16x32_f16, 16x16x32_f16, tt_sim::Half8, tt_sim::Float4)
TT_MFMA(32x32x16_f16, 32x32x16_f16, tt_sim::Half8, tt_sim::Float16)
TT_MFMA(16x16x32_bf16, 16x16x32_bf16, tt_sim::Bfloat8, tt_sim::Float4)
TT_MFMA(32x32x16_bf16, 32x32x16_bf16, tt_sim::Bfloat8, tt_sim::Float16)
#endif
#ifdef TT_RDNA3
TT_WMMA(f16_w32, rdna3_f16, tt_sim::Half16)
TT_WMMA(bf16_w32, rdna3_bf16, tt_sim::Short16)
#endif
#ifdef TT_RDNA4
TT_WMMA(f16_w32_gfx12, rdna4_f16, tt_sim::Half8)
TT_WMMA(bf16_w32_gfx12, rdna4_bf16, tt_sim::Short8)
#endif

#undef TT_MFMA
#undef TT_WMMA
