// Results on their way out through LDS, where they change from the accumulators' layout to whole rows.
#pragma once
#include <tt/global_view.h>
#include <tt/shared_tile.h>

namespace tt {

// LDS for the accumulators of `Op`, converted to T. AMD's lanes write short runs of many rows: a finer swizzle.
template <class Op, class T, int Rows, int Cols>
using AccumulatorTile = SharedTile<T, Rows, Cols, (Op::C::own_rows == 1 && Op::C::run * sizeof(T) < 16 ? 8 : 16)>;

// `Threads` threads copy a tile to the corner of `to`, 16 bytes at a time where the view is wide.
template <int Threads, class View, class Tile> TT_INLINE void copy_out(View to, Tile from) {
    constexpr int width = wide_elements<typename Tile::Element>, size = Tile::rows * Tile::cols;
    const unsigned thread = threadIdx.x % Threads;
    if (to.wide) {
        TT_UNROLL for (int first = 0; first < size; first += Threads * width) {
            const unsigned index = first + thread * width, row = index / Tile::cols, col = index % Tile::cols;
            if (index < size) to.write(row, col, from.template read<width>(row, col));
        }
    } else {
        TT_ROLLED for (unsigned index = thread; index < size; index += Threads) {
            const unsigned row = index / Tile::cols, col = index % Tile::cols;
            to.write(row, col, from.template read<1>(row, col));
        }
    }
}

}  // namespace tt
