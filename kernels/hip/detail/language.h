// HIP's qualifiers, and what kernels expect of the C headers.
#pragma once

#if defined(TT_SIM)
#define __host__
#define __device__
#define __global__
#define __constant__
// A CPU thread runs one block at a time, so its thread-local storage is that block's LDS. `used` keeps the optimiser
// from assuming that it starts as zeros.
#define __shared__ thread_local __attribute__((used))
#define __launch_bounds__(threads, ...) __attribute__((annotate("launch_bounds", int(threads))))
#elif defined(TT_AMD)
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads, ...) \
    __attribute__((amdgpu_flat_work_group_size(1, threads) __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))))
#endif

#ifdef TT_AMD
#define __HIP_PLATFORM_AMD__ 1
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifdef TT_SIM
#define __noinline__ __attribute__((noinline))
#endif
#define assert(condition) ((condition) ? void() : __builtin_trap())
#else
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define TT_INLINE __device__ __forceinline__

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using intptr_t = long;
using uintptr_t = unsigned long;
using ptrdiff_t = long;
using size_t = unsigned long;
using uint = unsigned;
using ushort = unsigned short;

#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX 9223372036854775807l
#define INT64_MIN (-INT64_MAX - 1)
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define INFINITY (__builtin_bit_cast(float, 0x7f800000u))
#define NAN (__builtin_bit_cast(float, 0x7fc00000u))
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
