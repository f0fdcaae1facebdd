// Results on their way out through LDS, where they change from the accumulators' layout to whole rows.
#pragma once
#include <tt/global_view.h>
#include <tt/shared_tile.h>

namespace tt {

// What one write puts in one row: the runs of a quad, or a lane's run of up to 16 bytes.
template <class C, class T> constexpr int row_write_bytes =
    C::row_lane_step == 1 ? C::row_lanes * C::run * sizeof(T) : smaller(C::run * sizeof(T), 16);

// LDS for the accumulators of `Op`, converted to T. It is swizzled for the writes, which meet 32 banks everywhere.
template <class Op, class T, int Rows, int Cols>
using AccumulatorTile = SharedTile<T, Rows, Cols, larger(8, row_write_bytes<typename Op::C, T>), 128>;

// 16 bytes of a row. Two granules of 8 may have changed places, but apart they would each use only half the banks.
template <class Tile> TT_INLINE auto read_wide(Tile from, unsigned row, unsigned col) {
    using Run = Vec<typename Tile::Element, wide_elements<typename Tile::Element>>;
    const unsigned offset = Tile::offset(row, col), turned = offset % wide_elements<typename Tile::Element>;
    const Run found = Run::read(from.data + (offset - turned));
    if constexpr (Tile::granule * sizeof(typename Tile::Element) >= 16) return found;
    Run run;
    TT_UNROLL for (int w = 0; w < 4; ++w) run.words[w] = turned ? found.words[w ^ 2] : found.words[w];
    return run;
}

// `Threads` threads copy a tile to the corner of `to`, 16 bytes at a time where the view is wide.
template <int Threads, class View, class Tile> TT_INLINE void copy_out(View to, Tile from) {
    constexpr int width = wide_elements<typename Tile::Element>, size = Tile::rows * Tile::cols;
    const unsigned thread = threadIdx.x % Threads;
    if (to.wide) {
        TT_UNROLL for (int first = 0; first < size; first += Threads * width) {
            const unsigned index = first + thread * width, row = index / Tile::cols, col = index % Tile::cols;
            if (index < size) to.write(row, col, read_wide(from, row, col));
        }
    } else {
        TT_ROLLED for (unsigned index = thread; index < size; index += Threads) {
            const unsigned row = index / Tile::cols, col = index % Tile::cols;
            to.write(row, col, from.template read<1>(row, col));
        }
    }
}

}  // namespace tt
