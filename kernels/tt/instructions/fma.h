// A 16x16x4 product on the vector unit, for true fp32 where no matrix instruction has it.
#pragma once
#include <tt/layouts.h>

namespace tt {

struct Fma {
    using C = QuadPerRow;

    // A lane reads every row of A and of B that its own sums need, so no lane waits for another.
    struct A {
        static constexpr int rows = 16, cols = 4, elements = 8, run = 4;
        static TT_INLINE constexpr int row(unsigned lane, int i) { return C::row(lane, i / 4 * 2); }
        static TT_INLINE constexpr int col(unsigned, int i) { return i % 4; }
    };
    struct B {
        static constexpr int rows = 16, cols = 4, elements = 16, run = 4;
        static TT_INLINE constexpr int row(unsigned lane, int i) { return C::col(lane, i / 8 * 4 + i / 4 % 2); }
        static TT_INLINE constexpr int col(unsigned, int i) { return i % 4; }
    };
    static constexpr int instructions = 0;

    static TT_INLINE void multiply(Vec<float, 8>& c, const Vec<float, 8>& a, const Vec<float, 16>& b) {
        TT_UNROLL for (int k = 0; k < 4; ++k)
            TT_UNROLL for (int i = 0; i < 8; ++i)
                c.set(i, fmaf(a[4 * C::own_row(i) + k], b[4 * (i / 4 * 2 + i % 2) + k], c[i]));
    }
};

}  // namespace tt
