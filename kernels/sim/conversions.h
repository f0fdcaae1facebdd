// The 16-bit conversions that clang leaves to its runtime library, which simulated kernels are not linked with.
#pragma once

namespace tt_sim {

// Rounds to nearest even, for a format with this many fraction bits and this least normal exponent.
static inline double rounded(double x, int fraction_bits, int least_exponent) {
    int exponent = int(__builtin_bit_cast(unsigned long, x) >> 52 & 0x7ff) - 1023;
    if (exponent > 200) return x;
    unsigned long unit = (exponent > least_exponent ? exponent : least_exponent) - fraction_bits;
    double large = __builtin_bit_cast(double, (unit + 52 + 1023) << 52);
    return __builtin_copysign(__builtin_fabs(x) + large - large, x);
}

}  // namespace tt_sim

extern "C" {

_Float16 __truncdfhf2(double x) {
    float size = __builtin_fabs(tt_sim::rounded(x, 10, -14));
    unsigned bits = x != x ? 0x7e00 : size > 65504 ? 0x7c00 : __builtin_bit_cast(unsigned, size * 0x1p-112f) >> 13;
    return __builtin_bit_cast(_Float16, (unsigned short)(bits | (__builtin_signbit(x) ? 0x8000 : 0)));
}

__bf16 __truncdfbf2(double x) {
    float exact = tt_sim::rounded(x, 7, -126);
    return __builtin_bit_cast(__bf16, (unsigned short)(__builtin_bit_cast(unsigned, exact) >> 16));
}

__bf16 __truncsfbf2(float x) { return __truncdfbf2(x); }

#if defined(__x86_64__) && !defined(__F16C__)
_Float16 __truncsfhf2(float x) { return __truncdfhf2(x); }

float __extendhfsf2(_Float16 x) {
    unsigned bits = __builtin_bit_cast(unsigned short, x), size = (bits & 0x7fff) << 13;
    float value = __builtin_bit_cast(float, size >= 0x7c00 << 13 ? size | 0x7f800000 : size) * 0x1p112f;
    return bits & 0x8000 ? -value : value;
}
#endif
}
