// A matrix held in the registers of one wave.
#pragma once
#include <tt/layouts.h>
#include <tt/wave.h>

namespace tt {

// `RegisterTile<...> tile{}` is all zeros. Every index into it must be known once loops are unrolled.
template <class T, int Rows, int Cols, class FragmentLayout> struct RegisterTile {
    using Element = T;
    using Layout = FragmentLayout;
    static constexpr int rows = Rows, cols = Cols, down = Rows / Layout::rows, across = Cols / Layout::cols;
    static_assert(Rows % Layout::rows == 0 && Cols % Layout::cols == 0, "a tile is made of whole fragments");

    Vec<T, Layout::elements> fragments[down][across];

    // Calls visit(fragment, i, row, col) for every `Step`th element that this lane holds.
    template <int Step = 1, class Visit> TT_INLINE void each(Visit visit) { walk<Step>(*this, visit); }
    template <int Step = 1, class Visit> TT_INLINE void each(Visit visit) const { walk<Step>(*this, visit); }

  private:
    template <int Step, class Self, class Visit> static TT_INLINE void walk(Self& self, Visit visit) {
        const unsigned lane = lane_id();
        TT_UNROLL for (int r = 0; r < down; ++r)
            TT_UNROLL for (int c = 0; c < across; ++c)
                TT_UNROLL for (int i = 0; i < Layout::elements; i += Step)
                    visit(self.fragments[r][c], i, r * Layout::rows + Layout::row(lane, i),
                          c * Layout::cols + Layout::col(lane, i));
    }
};

// Replaces each element by change(value, row, col).
template <class Tile, class Change> TT_INLINE void transform(Tile& tile, Change change) {
    tile.each([&](auto& fragment, int i, int row, int col) { fragment.set(i, change(fragment[i], row, col)); });
}

template <class T, int Rows, int Cols, class Layout>
TT_INLINE RegisterTile<T, Rows, Cols, Layout> convert(const RegisterTile<float, Rows, Cols, Layout>& from) {
    RegisterTile<T, Rows, Cols, Layout> to;
    TT_UNROLL for (int r = 0; r < to.down; ++r)
        TT_UNROLL for (int c = 0; c < to.across; ++c) to.fragments[r][c] = convert<T>(from.fragments[r][c]);
    return to;
}

// Columns `first` to `first + Width`.
template <int Width, class T, int Rows, int Cols, class Layout>
TT_INLINE RegisterTile<T, Rows, Width, Layout> columns(const RegisterTile<T, Rows, Cols, Layout>& from, int first) {
    RegisterTile<T, Rows, Width, Layout> to;
    TT_UNROLL for (int r = 0; r < to.down; ++r)
        TT_UNROLL for (int c = 0; c < to.across; ++c) to.fragments[r][c] = from.fragments[r][first / Layout::cols + c];
    return to;
}

}  // namespace tt
