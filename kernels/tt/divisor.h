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
};

}  // namespace tt
