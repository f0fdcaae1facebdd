// A Fetch for matrices that 16-byte loads cannot read.
#pragma once
#include <tt/fetch.h>

namespace tt {

// Right for any view. It reads the aligned words that hold each patch, and shifts them into place only in `store`, so
// nothing waits for a read before then. A word may hold a neighbour of the matrix, but never leaves its page.
template <class Wide> struct WordFetch {
    using T = typename Wide::T;
    using Word = Vec<T, 4 / sizeof(T)>;
    static constexpr bool halves = sizeof(T) == 2;
    static constexpr int words = halves ? 5 : 4;

    Word held[Wide::rounds][Wide::height][words];

    template <class View> TT_INLINE void load(View from) {
        Wide::each_run([&](int round, int r, int row, int col) {
            const int skipped = is_odd(from, row, col);
            const T* first = from.address(row, col) - skipped;
            const int wanted = from.contains(row, col) ? inside(from, col) + skipped : 0;
            TT_UNROLL for (int w = 0; w < words; ++w) {
                held[round][r][w] = {};
                if (w * Word::per_word < wanted) held[round][r][w] = Word::read(first + w * Word::per_word);
            }
        });
    }

    // `from` is the view that was loaded.
    template <class Tile, class View> TT_INLINE void store(Tile to, View from) const {
        Wide wide;
        Wide::each_run([&](int round, int r, int row, int col) {
            const Word* found = held[round][r];
            TT_UNROLL for (int w = 0; w < 4; ++w) {
                if constexpr (halves) {
                    const uint64_t both = uint64_t(found[w + 1].words[0]) << 32 | found[w].words[0];
                    wide.held[round][r].words[w] = uint32(both >> 16 * is_odd(from, row, col));
                } else {
                    wide.held[round][r].words[w] = found[w].words[0];
                }
            }
        });
        if constexpr (halves && View::guard_cols)
            if (from.cols < Wide::cols) clear_neighbours(wide, from);
        wide.store(to);
    }

  private:
    // Whether an element is the upper half of its word.
    template <class View> static TT_INLINE int is_odd(View from, int row, int col) {
        return halves ? (uint32(reinterpret_cast<uint64_t>(from.data)) / 2 ^ (row & uint32(from.stride))) % 2 : 0;
    }

    // How many of a run's elements lie before the end of its row.
    template <class View> static TT_INLINE int inside(View from, int col) {
        return View::guard_cols ? smaller(from.cols - col, Wide::width) : Wide::width;
    }

    template <class View> static TT_INLINE void clear_neighbours(Wide& wide, View from) {
        Wide::each_run([&](int round, int r, int, int col) {
            TT_UNROLL for (int w = 0; w < 4; ++w) {
                const int left = inside(from, col) - 2 * w;
                wide.held[round][r].words[w] &= left > 1 ? ~0u : left > 0 ? 0xffffu : 0;
            }
        });
    }
};

}  // namespace tt
