// Math functions that the compiler lowers by itself, with no device library.
#pragma once
#include <hip/detail/language.h>

#define TT_FLOAT_1(name)                                                \
    TT_INLINE float name##f(float x) { return __builtin_##name##f(x); } \
    TT_INLINE float name(float x) { return name##f(x); }
#define TT_BOTH_1(name) \
    TT_FLOAT_1(name)    \
    TT_INLINE double name(double x) { return __builtin_##name(x); }
#define TT_BOTH_2(name)                                                             \
    TT_INLINE float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
    TT_INLINE float name(float x, float y) { return name##f(x, y); }                \
    TT_INLINE double name(double x, double y) { return __builtin_##name(x, y); }
TT_BOTH_1(fabs)
TT_BOTH_1(floor)
TT_BOTH_1(ceil)
TT_BOTH_1(trunc)
TT_BOTH_1(round)
TT_BOTH_1(rint)
TT_BOTH_1(nearbyint)
TT_BOTH_1(sqrt)
TT_FLOAT_1(exp)
TT_FLOAT_1(exp2)
TT_FLOAT_1(log)
TT_FLOAT_1(log2)
TT_FLOAT_1(log10)
TT_BOTH_2(fmin)
TT_BOTH_2(fmax)
TT_BOTH_2(copysign)
TT_BOTH_2(fmod)
#undef TT_FLOAT_1
#undef TT_BOTH_1
#undef TT_BOTH_2

TT_INLINE float abs(float x) { return fabsf(x); }
TT_INLINE double abs(double x) { return fabs(x); }
TT_INLINE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
TT_INLINE float fma(float a, float b, float c) { return fmaf(a, b, c); }
TT_INLINE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
TT_INLINE float ldexpf(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
TT_INLINE float scalbnf(float x, int exponent) { return ldexpf(x, exponent); }
TT_INLINE double ldexp(double x, int exponent) { return __builtin_ldexp(x, exponent); }
TT_INLINE float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
TT_INLINE float modff(float x, float* whole) {
    *whole = truncf(x);
    return copysignf(__builtin_isinf(x) ? 0 : x - *whole, x);
}
TT_INLINE float fdimf(float x, float y) { return x <= y ? 0 : x - y; }
TT_INLINE float fdividef(float a, float b) { return a / b; }
TT_INLINE long lroundf(float x) { return roundf(x); }
TT_INLINE long lrintf(float x) { return rintf(x); }
TT_INLINE long long llroundf(float x) { return roundf(x); }
TT_INLINE long long llrintf(float x) { return rintf(x); }
TT_INLINE float frexpf(float x, int* exponent) { return __builtin_frexpf(x, exponent); }
TT_INLINE double rsqrt(double x) { return 1 / sqrt(x); }

// The instruction reads a subnormal as zero.
TT_INLINE float rsqrtf(float x) {
    bool tiny = x < FLT_MIN;
    return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1.0f);
}
TT_INLINE float rsqrt(float x) { return rsqrtf(x); }

// The plus turns a 16-bit float into a float.
template <class T> TT_INLINE bool isnan(T x) { return __builtin_isnan(+x); }
template <class T> TT_INLINE bool isinf(T x) { return __builtin_isinf(+x); }
template <class T> TT_INLINE bool isfinite(T x) { return __builtin_isfinite(+x); }
template <class T> TT_INLINE bool signbit(T x) { return __builtin_signbit(+x); }

TT_INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * float(M_LOG2E)); }
TT_INLINE float __log2f(float x) { return __builtin_amdgcn_logf(x); }
TT_INLINE float __logf(float x) { return __log2f(x) * float(M_LN2); }
TT_INLINE float __exp10f(float x) { return __expf(x * float(M_LN10)); }
TT_INLINE float __log10f(float x) { return __logf(x) * float(M_LOG10E); }
TT_INLINE float __powf(float x, float y) { return __builtin_amdgcn_exp2f(y * __log2f(x)); }
TT_INLINE float __sinf(float x) { return __builtin_sinf(x); }
TT_INLINE float __cosf(float x) { return __builtin_cosf(x); }
TT_INLINE void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
TT_INLINE float __fdividef(float a, float b) { return a * __builtin_amdgcn_rcpf(b); }
TT_INLINE float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
TT_INLINE float __frcp_rn(float x) { return 1 / x; }
TT_INLINE float __fsqrt_rn(float x) { return sqrtf(x); }
TT_INLINE float __frsqrt_rn(float x) { return rsqrtf(x); }
TT_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
TT_INLINE float __fadd_rn(float a, float b) { return a + b; }
TT_INLINE float __fsub_rn(float a, float b) { return a - b; }
TT_INLINE float __fmul_rn(float a, float b) { return a * b; }
TT_INLINE float __fdiv_rn(float a, float b) { return a / b; }
TT_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
