// Division by a run-time constant as a multiplication. The runner makes one with tiletune.sdk.Divisor.of(value).
#pragma once
#include <tt/dtypes.h>

namespace tt {

// Exact for dividends below 2^31.
struct Divisor {
    uint32_t value, multiplier, shift;

    __device__ __forceinline__ int quotient(int dividend) const {
        return int(uint64_t(uint32_t(dividend)) * multiplier >> shift);
    }

    // Returns the quotient, and leaves the remainder in `dividend`.
    __device__ __forceinline__ int take(int& dividend) const {
        const int whole = quotient(dividend);
        dividend -= whole * value;
        return whole;
    }

    // Chooses between values. A choice between two arguments' addresses would be a slow indexed load.
    __device__ __forceinline__ Divisor unless(bool instead, Divisor other) const {
        const uint32_t mask = -uint32_t(instead);
        const auto pick = [mask](uint32_t own, uint32_t theirs) { return own + ((theirs - own) & mask); };
        return {pick(value, other.value), pick(multiplier, other.multiplier), pick(shift, other.shift)};
    }
};

}  // namespace tt
