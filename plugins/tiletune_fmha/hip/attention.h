// What every portable pipeline shares: its arguments, a block's part of the problem, and the mask.
#pragma once
#include <tt/clamped_view.h>
#include <tt/interleaved.h>
#include <tt/tiles.h>

namespace fmha {

using T = tt::DTYPE;

// In elements. The last axis is contiguous.
struct Strides {
    tt::int64 batch, head, row;
};

// Query i sees key j if j <= i + diagonal. portable/family.py declares the same struct.
struct Geometry {
    Strides q, k, v, o;
    int nhead_q, group, seqlen_q, seqlen_k, hdim_q, hdim_v, diagonal;
    float scale_log2;
};

// The reads above all start before what follows. Each make of compiler heeds one of the two.
TT_INLINE void reads_first() {
    tt::wave_barrier();
    tt::schedule_fence();
}

// The `Rows` queries and `Cols` output columns of this block. The flags say which edges are checked.
template <int Rows, int Cols, bool PadQueries, bool PadKeys, bool PadHeadQ, bool PadHeadV> struct Task {
    // `q` and `o` start at the block's first query, and `v` and `o` at its first column.
    tt::GlobalView<const T, PadQueries, PadHeadQ> q;
    tt::GlobalView<const T, PadKeys, PadHeadQ> k;
    tt::GlobalView<const T, PadKeys, PadHeadV> v;
    tt::GlobalView<T, PadQueries, PadHeadV> o;
    // The last key that the block's first query sees, and the end of the keys that any of its queries sees.
    int diagonal, key_end;

    // The runner admits only aligned tensors, so every view is wide.
    TT_INLINE Task(const T* all_q, const T* all_k, const T* all_v, T* all_o, const Geometry& g) {
        const unsigned row_tiles = tt::ceil_div(g.seqlen_q, Rows), col_tiles = tt::ceil_div(g.hdim_v, Cols);
        const unsigned tile = blockIdx.x / col_tiles, sequence = tile / row_tiles;
        const unsigned batch = sequence / g.nhead_q, head = sequence % g.nhead_q, kv_head = head / g.group;
        // Under a mask the last queries see the most keys, so they start first.
        const int row = (CAUSAL ? row_tiles - 1 - tile % row_tiles : tile % row_tiles) * Rows;
        const int col = blockIdx.x % col_tiles * Cols, rows = g.seqlen_q - row, cols = g.hdim_v - col;

        q = {all_q + batch * g.q.batch + head * g.q.head + row * g.q.row, g.q.row, rows, g.hdim_q, true};
        k = {all_k + batch * g.k.batch + kv_head * g.k.head, g.k.row, g.seqlen_k, g.hdim_q, true};
        v = {all_v + batch * g.v.batch + kv_head * g.v.head + col, g.v.row, g.seqlen_k, cols, true};
        o = {all_o + batch * g.o.batch + head * g.o.head + row * g.o.row + col, g.o.row, rows, cols, true};
        diagonal = row + g.diagonal;
        key_end = CAUSAL ? tt::smaller(diagonal + tt::smaller(rows, Rows), g.seqlen_k) : g.seqlen_k;
    }

    // Tiles of `Height` rows. What lies past an edge repeats real data, which is harmless: such keys are masked,
    // such columns of K meet zeros in Q, and such rows and columns of O are not written.
    template <int Height> TT_INLINE auto queries(int row = 0) const { return tile_of<Height>(q, row, 0); }
    template <int Height> TT_INLINE auto keys(int key, int col = 0) const { return tile_of<Height>(k, key, col); }
    template <int Height> TT_INLINE auto values(int key) const { return tile_of<Height>(v, key, 0); }

    // Hides what may not be seen of the scores that start at the block's query `row` and at `key`.
    template <class Scores> TT_INLINE void mask(Scores& scores, int row, int key) const {
        using Layout = typename Scores::Layout;
        using Entries = tt::RowsOf<Scores>;
        const int last_key = k.rows - 1 - key, last_seen = diagonal + row - key;
        if (!(PadKeys && last_key < Scores::cols - 1) && !(CAUSAL && last_seen < Scores::cols - 1)) return;

        // Counted from the lane's first column, each element's column is a constant, and takes no register.
        int last[Entries::count];
        TT_UNROLL for (int entry = 0; entry < Entries::count; ++entry)
            last[entry] = (CAUSAL ? tt::smaller(last_seen + Entries::row(entry), last_key) : last_key) -
                          Layout::col(tt::lane_id(), 0);
        TT_UNROLL for (int r = 0; r < Scores::down; ++r)
            TT_UNROLL for (int c = 0; c < Scores::across; ++c)
                TT_UNROLL for (int i = 0; i < Layout::elements; ++i) {
                    const int col = c * Layout::cols + Layout::col(0, i);
                    const bool seen = col <= last[r * Layout::own_rows + Layout::own_row(i)];
                    scores.fragments[r][c].set(i, seen ? scores.fragments[r][c][i] : -INFINITY);
                }
    }

  private:
    template <int Height, bool GuardRows, bool GuardCols>
    static TT_INLINE auto tile_of(tt::GlobalView<const T, GuardRows, GuardCols> whole, int row, int col) {
        return tt::ClampedView<T, Height, GuardRows, GuardCols>(
            whole.from(GuardRows ? tt::smaller(row, whole.rows - 1) : row, GuardCols && col >= whole.cols ? 0 : col));
    }
};

}  // namespace fmha
