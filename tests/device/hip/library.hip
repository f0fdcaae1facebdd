// Templates as entries, and the parts of the standard library that kernels lean on.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

enum Colour { red };
static_assert(std::is_same_v<std::decay_t<const int (&)[3]>, const int*> && !std::is_same<int, unsigned>::value);
static_assert(std::is_same_v<std::remove_cvref_t<const volatile char&&>, char>);
static_assert(std::is_same_v<std::conditional_t<false, int, std::remove_pointer_t<float* const>>, float>);
static_assert(std::is_integral_v<const bool> && !std::is_integral_v<Colour> && !std::is_integral_v<int*>);
static_assert(std::is_floating_point_v<double> && !std::is_arithmetic_v<__half> && !std::is_arithmetic_v<void>);
static_assert(std::is_signed_v<float> && std::is_unsigned_v<size_t> && !std::is_signed_v<float4>);
static_assert(std::is_same_v<std::make_index_sequence<3>, std::index_sequence<0, 1, 2>>);
static_assert(std::numeric_limits<int8_t>::min() == INT8_MIN && std::numeric_limits<uint64_t>::max() == UINT64_MAX);
static_assert(std::numeric_limits<float>::lowest() == -FLT_MAX && std::numeric_limits<double>::min() == DBL_MIN);

namespace reduce {

template <class T, int Threads> __global__ void __launch_bounds__(Threads) greatest(const T* x, T* out) {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
    __shared__ Wide of_wave[Threads / warpSize];
    Wide best = x[hipThreadIdx_x];
    for (int step = warpSize / 2; step; step /= 2) best = std::max(best, __shfl_xor(best, step));
    of_wave[threadIdx.x / warpSize] = best;
    __syncthreads();
    using std::max;
    for (Wide other : of_wave) best = max(best, other);
    if (out != NULL) *out = best;
}

}  // namespace reduce

template <class T> __global__ void limits(T* out) {
    using Limits = std::numeric_limits<T>;
    T all[] = {Limits::min(),     Limits::max(),      Limits::lowest(),
               Limits::epsilon(), Limits::infinity(), Limits::quiet_NaN()};
    out[threadIdx.x] = all[threadIdx.x];
}

__global__ void wide_atomics(int64_t* out) {
    int64_t value = (int64_t(threadIdx.x) - 60) * (1l << 40);
    atomicAdd(&out[0], value);
    atomicSub(&out[1], value);
    atomicMin(&out[2], value);
    atomicMax(&out[3], value);
    atomicMax((uint64_t*)&out[4], uint64_t(value));
    atomicCAS(&out[5], int64_t(0), INT64_MIN);
}

// `given` is 3 and 2.5, which the compiler cannot fold.
__global__ void mixed(const float* given, double* out) {
    int three = given[0], one = 1, two = 2;
    float x = __builtin_nontemporal_load(given + 1), whole;
    __half h = x;
    __half2 rising = __floats2half2_rn(1, x), falling = __lowhigh2highlow(rising);
    std::swap(one, two);
    double results[] = {
        pow(2, three), pow(x, 2.0), fmax(x, 3.5), ceil(three), double(std::clamp(three, two, one)), -HIP_INF_F,
        __hadd(h, 1.0f), __hmul(2, h), max(h, __half(1)), __hgt2(rising, falling).y, double(rising == falling),
        __highs2half2(rising, falling).x, hip_bfloat16(x), double(isnan(float(h))),
        double(lroundf(x)), double(lrintf(x)), modff(x, &whole), fdimf(x, 1), __hiloint2double(__double2hiint(x), 0),
        double(__umul64hi(1ull << 63, three * 2)), double(__mul24(-three, 0x1000002)),
        double(__funnelshift_l(1u << 31, three, 33)), double(__funnelshift_r(8, three - 3, 2)),
        double(make_int3(1, 2, three) == make_int3(1, 2, 4)), double(__popcll(__lanemask_lt())),
    };
    std::memcpy(out, results, sizeof results);
}
