// Atomics: relaxed, and visible to the whole device.
#pragma once
#include <hip/detail/language.h>

#ifdef TT_SIM
#define TT_ATOMIC(operation, ...) __atomic_##operation(__VA_ARGS__, __ATOMIC_RELAXED)
#else
#define TT_ATOMIC(operation, ...) __hip_atomic_##operation(__VA_ARGS__, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#endif

namespace hip_detail {

// Keeps a parameter out of deduction, so that `atomicAdd(&an_unsigned, 1)` converts its 1.
template <class T> struct Identity { using Type = T; };
template <class T> using Like = typename Identity<T>::Type;

template <int Bytes> struct Word;
template <> struct Word<2> { using Type = uint16_t; };
template <> struct Word<4> { using Type = uint32_t; };
template <> struct Word<8> { using Type = uint64_t; };

}  // namespace hip_detail

template <class T> TT_INLINE T atomicCAS(T* address, hip_detail::Like<T> expected, hip_detail::Like<T> desired) {
    using Word = typename hip_detail::Word<sizeof(T)>::Type;
    Word seen = __builtin_bit_cast(Word, expected), next = __builtin_bit_cast(Word, desired);
#ifdef TT_SIM
    TT_ATOMIC(compare_exchange_n, (Word*)address, &seen, next, false, __ATOMIC_RELAXED);
#else
    TT_ATOMIC(compare_exchange_strong, (Word*)address, &seen, next, __ATOMIC_RELAXED);
#endif
    return __builtin_bit_cast(T, seen);
}

template <class T> TT_INLINE T atomicExch(T* address, hip_detail::Like<T> value) {
    using Word = typename hip_detail::Word<sizeof(T)>::Type;
#ifdef TT_SIM
    return __builtin_bit_cast(T, TT_ATOMIC(exchange_n, (Word*)address, __builtin_bit_cast(Word, value)));
#else
    return __builtin_bit_cast(T, TT_ATOMIC(exchange, (Word*)address, __builtin_bit_cast(Word, value)));
#endif
}

#define TT_FETCH(name, operation)                                                \
    template <class T> TT_INLINE T name(T* address, hip_detail::Like<T> value) { \
        return TT_ATOMIC(operation, address, value);                             \
    }
TT_FETCH(atomicAdd, fetch_add)
TT_FETCH(unsafeAtomicAdd, fetch_add)
TT_FETCH(safeAtomicAdd, fetch_add)
TT_FETCH(atomicMin, fetch_min)
TT_FETCH(atomicMax, fetch_max)
TT_FETCH(atomicAnd, fetch_and)
TT_FETCH(atomicOr, fetch_or)
TT_FETCH(atomicXor, fetch_xor)
#undef TT_FETCH
#undef TT_ATOMIC

template <class T> TT_INLINE T atomicSub(T* address, hip_detail::Like<T> value) { return atomicAdd(address, -value); }
TT_INLINE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

TT_INLINE unsigned atomicInc(unsigned* address, unsigned limit) {
    return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
TT_INLINE unsigned atomicDec(unsigned* address, unsigned limit) {
    return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
