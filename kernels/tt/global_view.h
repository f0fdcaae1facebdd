// A row-major matrix in global memory, with its edges.
#pragma once
#include <tt/register_tile.h>

namespace tt {

// Past a guarded edge, reads give zeros and writes are dropped. An edge with no guard costs no check.
template <class T, bool GuardRows = true, bool GuardCols = true> struct GlobalView {
    using Element = typename Mutable<T>::type;
    static constexpr bool guard_rows = GuardRows, guard_cols = GuardCols, always_wide = false;

    T* data;
    int64 stride;
    int rows, cols;
    // Whether every 16 bytes of a row are aligned, and wholly inside the matrix or wholly outside.
    bool wide;

    static TT_INLINE GlobalView of(T* data, int64 stride, int rows, int cols) {
        const uint64_t starts = reinterpret_cast<uint64_t>(data) | (rows > 1 ? stride * sizeof(T) : 0);
        return {data, stride, rows, cols, starts % 16 == 0 && (!GuardCols || cols % wide_elements<T> == 0)};
    }

    // What lies from (row, col) on. `col` is a multiple of 16 bytes.
    TT_INLINE GlobalView from(int row, int col = 0) const {
        return {address(row, col), stride, rows - row, cols - col, wide};
    }

    TT_INLINE T* address(int row, int col) const { return data + (row * stride + col); }
    TT_INLINE bool contains(int row, int col) const { return (!GuardRows || row < rows) && (!GuardCols || col < cols); }

    // N elements of up to 16 bytes, from a `col` that is a multiple of N. Only a wide view may pass `Wide`.
    template <int N, bool Wide> TT_INLINE Vec<Element, N> read(int row, int col) const {
        using Run = Vec<Element, N>;
        Run run{};
        if constexpr (Wide || N == 1) {
            if (contains(row, col)) run = Run::read(address(row, col));
        } else {
            // Words are shifted in, so that this rare path stays rolled up and takes few registers.
            TT_ROLLED for (int first = col; first < col + N; first += Run::per_word) {
                Run last{};
                TT_UNROLL for (int i = 0; i < Run::per_word; ++i) last.insert(i, read<1, true>(row, first + i));
                TT_UNROLL for (int w = 1; w < Run::word_count; ++w) run.words[w - 1] = run.words[w];
                run.words[Run::word_count - 1] = last.words[0];
            }
        }
        return run;
    }

    // Only a wide view takes more than one element.
    template <int N> TT_INLINE void write(int row, int col, const Vec<Element, N>& run) const {
        if (contains(row, col)) run.write(address(row, col));
    }
};

template <class Tile> constexpr int global_run = smaller(Tile::Layout::run, wide_elements<typename Tile::Element>);

// Fills a register tile from the corner of `from`.
template <class Tile, class T, bool GuardRows, bool GuardCols>
TT_INLINE void load(Tile& to, GlobalView<T, GuardRows, GuardCols> from) {
    constexpr int run = global_run<Tile>;
    to = {};
    if (from.wide) {
        to.template each<run>(
            [&](auto& fragment, int i, int r, int c) { fragment.insert(i, from.template read<run, true>(r, c)); });
    } else {
        to.template each<run>(
            [&](auto& fragment, int i, int r, int c) { fragment.insert(i, from.template read<run, false>(r, c)); });
    }
}

// As `load`, but to(r, c) is from(c, r), gathered an element at a time.
template <class Tile, class T, bool GuardRows, bool GuardCols>
TT_INLINE void load_transposed(Tile& to, GlobalView<T, GuardRows, GuardCols> from) {
    to = {};
    to.each([&](auto& fragment, int i, int r, int c) { fragment.insert(i, from.template read<1, true>(c, r)); });
}

template <class Tile, class T, bool GuardRows, bool GuardCols>
TT_INLINE void store(GlobalView<T, GuardRows, GuardCols> to, const Tile& from) {
    constexpr int run = global_run<Tile>;
    if (run == 1 || to.wide) {
        from.template each<run>(
            [&](auto& fragment, int i, int r, int c) { to.write(r, c, fragment.template slice<run>(i)); });
    } else {
        from.each(
            [&](auto& fragment, int i, int r, int c) { to.write(r, c, fragment.template slice<1>(i)); });
    }
}

}  // namespace tt
