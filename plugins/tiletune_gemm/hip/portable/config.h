// The signature and the levers, as the types and sizes that they imply.
#pragma once
#include <tt/tiles.h>

namespace portable {

enum class Pipeline { mem, compv3, compv4 };
enum class Epilogue { direct, cshuffle };

using T = tt::DTYPE;
// The parts of a split sum stay in fp32 until they are added.
using Out = tt::choose<(SPLIT_K > 1), float, T>;
using Op = tt::Mma<T, WARP_M, WARP_N, WARP_K>;

constexpr int threads = WAVE_M * WAVE_N * WAVE_K * tt::wave_size;

// The waves' warp tiles lie side by side, and that pattern repeats over the block's tile.
constexpr int pattern_m = WAVE_M * WARP_M, pattern_n = WAVE_N * WARP_N, pattern_k = WAVE_K * WARP_K;
constexpr int repeats_m = TILE_M / pattern_m, repeats_n = TILE_N / pattern_n, repeats_k = TILE_K / pattern_k;
static_assert(TILE_M % pattern_m == 0 && TILE_N % pattern_n == 0 && TILE_K % pattern_k == 0,
              "every wave has the same number of warp tiles");

// A wave's place in the pattern, in warp tiles.
struct Wave {
    int m, n, k;

    static TT_INLINE Wave own() {
        const unsigned id = tt::wave_id();
        return {int(id / WAVE_N % WAVE_M), int(id % WAVE_N), int(id / (WAVE_M * WAVE_N) % WAVE_K)};
    }
};

struct Sums {
    tt::Accumulator<Op> tiles[repeats_m][repeats_n];
};

// A batch of matrices. `stride` is that of the axis that is not contiguous.
template <class Element> struct Matrices {
    Element* data;
    tt::int64 batch_stride, stride;
};

}  // namespace portable
