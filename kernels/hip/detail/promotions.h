// As in C++, a math function works in double when it is given a whole number, or a float beside a double.
#pragma once
#include <hip/detail/language.h>

#define TT_OF_ONE(name) \
    template <hip_detail::Whole T> TT_INLINE double name(T x) { return name(double(x)); }
TT_OF_ONE(fabs)
TT_OF_ONE(floor)
TT_OF_ONE(ceil)
TT_OF_ONE(sqrt)
TT_OF_ONE(rsqrt)
TT_OF_ONE(exp)
TT_OF_ONE(exp2)
TT_OF_ONE(log)
TT_OF_ONE(log2)
TT_OF_ONE(log10)
TT_OF_ONE(sin)
TT_OF_ONE(cos)
#undef TT_OF_ONE

namespace hip_detail {
template <class A, class B>
concept Promoted = (Whole<A> && Whole<B>) || (Real<A> && Real<B> && sizeof(A) != sizeof(B));
}

#define TT_OF_TWO(name)                                                             \
    template <class A, hip_detail::Promoted<A> B> TT_INLINE double name(A a, B b) { \
        return name(double(a), double(b));                                          \
    }
TT_OF_TWO(pow)
TT_OF_TWO(fmin)
TT_OF_TWO(fmax)
TT_OF_TWO(fmod)
TT_OF_TWO(atan2)
TT_OF_TWO(copysign)
#undef TT_OF_TWO
