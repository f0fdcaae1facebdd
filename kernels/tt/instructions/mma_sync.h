// NVIDIA's warp-wide matrix instruction, and the LDS read that goes with it.
#pragma once
#include <tt/layouts.h>

namespace tt {

// Two m16n8k16 instructions side by side, so that C has the layout of A.
template <class T> struct MmaSync {
    using A = QuadPerRow;
    using B = Quadrants<true>;
    using C = QuadPerRow;
    static constexpr int instructions = 2;

    static TT_INLINE void multiply(Vec<float, 8>& c, const Vec<T, 8>& a, const Vec<T, 8>& b) {
#define TT_MMA_SYNC(type)                                                                                      \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                                         \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                      \
        : "+f"(c.words[4 * side]), "+f"(c.words[4 * side + 1]), "+f"(c.words[4 * side + 2]),                   \
          "+f"(c.words[4 * side + 3])                                                                          \
        : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[2 * side]),          \
          "r"(b.words[2 * side + 1]))
        TT_UNROLL for (int side = 0; side < 2; ++side) {
            if constexpr (same<T, fp16>) TT_MMA_SYNC("f16");
            else TT_MMA_SYNC("bf16");
        }
#undef TT_MMA_SYNC
    }
};

TT_INLINE uint32 shared_address(const void* pointer) { return uint32(__cvta_generic_to_shared(pointer)); }

// Four 8x8 matrices from LDS, one to a register. Lanes 8i to 8i+7 point at the rows of matrix i.
template <bool Transposed, class T> TT_INLINE Vec<T, 8> load_matrices(const T* row) {
    Vec<T, 8> to;
#define TT_LDMATRIX(modifier)                                                                                  \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];"                \
                 : "=r"(to.words[0]), "=r"(to.words[1]), "=r"(to.words[2]), "=r"(to.words[3])                  \
                 : "r"(shared_address(row))                                                                    \
                 : "memory")
    if constexpr (Transposed) TT_LDMATRIX(".trans");
    else TT_LDMATRIX("");
#undef TT_LDMATRIX
    return to;
}

}  // namespace tt
