// One number for each row of an accumulator, as softmax needs.
#pragma once
#include <tt/register_tile.h>

namespace tt {

// A lane has an entry for each row in which it holds elements. Accumulators of one height and layout share the type.
template <int Rows, class Layout> struct RowVector {
    static constexpr int count = Rows / Layout::rows * Layout::own_rows;
    float values[count];

    TT_INLINE float& operator[](int entry) { return values[entry]; }
    TT_INLINE float operator[](int entry) const { return values[entry]; }

    static TT_INLINE RowVector filled(float value) {
        RowVector vector;
        TT_UNROLL for (int entry = 0; entry < count; ++entry) vector[entry] = value;
        return vector;
    }

    static TT_INLINE int row(int entry) {
        return entry / Layout::own_rows * Layout::rows +
               Layout::row(lane_id(), entry % Layout::own_rows * Layout::run);
    }
};

template <class Tile> using RowsOf = RowVector<Tile::rows, typename Tile::Layout>;

// Replaces each element by change(value, entry), where `entry` indexes a RowVector.
template <class Tile, class Change> TT_INLINE void transform_rows(Tile& tile, Change change) {
    using Layout = typename Tile::Layout;
    TT_UNROLL for (int r = 0; r < Tile::down; ++r)
        TT_UNROLL for (int c = 0; c < Tile::across; ++c)
            TT_UNROLL for (int i = 0; i < Layout::elements; ++i) {
                auto& fragment = tile.fragments[r][c];
                fragment.set(i, change(fragment[i], r * Layout::own_rows + Layout::own_row(i)));
            }
}

// Folds this lane's own elements into `into`. A row's result is partial until `combine_lanes`.
template <class Tile, class Fold> TT_INLINE void fold_rows(RowsOf<Tile>& into, const Tile& tile, Fold fold) {
    using Layout = typename Tile::Layout;
    TT_UNROLL for (int r = 0; r < Tile::down; ++r)
        TT_UNROLL for (int c = 0; c < Tile::across; ++c)
            TT_UNROLL for (int i = 0; i < Layout::elements; ++i) {
                float& partial = into[r * Layout::own_rows + Layout::own_row(i)];
                partial = fold(partial, tile.fragments[r][c][i]);
            }
}

// Gives all the lanes that share a row the fold of their partial results.
template <int Rows, class Layout, class Fold> TT_INLINE void combine_lanes(RowVector<Rows, Layout>& vector, Fold fold) {
    TT_UNROLL for (int lanes = 1; lanes < Layout::row_lanes; lanes *= 2)
        TT_UNROLL for (int entry = 0; entry < vector.count; ++entry)
            vector[entry] = fold(vector[entry], shuffle_xor(vector[entry], lanes * Layout::row_lane_step));
}

}  // namespace tt
