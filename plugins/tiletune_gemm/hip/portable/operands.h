// A and B on their way to the matrix units: global memory, registers, LDS, fragments.
#pragma once
#include "config.h"

namespace portable {

// The `Rows` rows of A, or columns of B, that a block needs. `Transposed` says that k is not the contiguous axis.
template <int Rows, bool Transposed, bool PadRows> struct Panel {
    using Buffer = tt::OperandBuffer<Op, Rows, TILE_K, Transposed>;
    using Fetcher = typename Buffer::template Fetcher<threads>;
    template <bool PadK>
    using View = tt::GlobalView<const T, Transposed ? PadK : PadRows, Transposed ? PadRows : PadK>;

    // Whole steps need no guard along k.
    View<false> whole;
    View<PAD_K> guarded;

    TT_INLINE Panel(Matrices<const T> all, int batch, int first_row, int rows, int k) {
        const T* data = all.data + batch * all.batch_stride;
        whole = view<false>(data, all.stride, first_row, rows, k);
        guarded = view<PAD_K>(data, all.stride, first_row, rows, k);
    }

    TT_INLINE void fetch(Fetcher& to, int step) const { to.load_clamped(at(whole, step)); }
    TT_INLINE View<PAD_K> guarded_at(int step) const { return at(guarded, step); }

  private:
    template <bool PadK> static TT_INLINE View<PadK> view(const T* data, tt::int64 stride, int first, int rows, int k) {
        if constexpr (Transposed) return View<PadK>::of(data, stride, k, rows).from(0, first);
        else return View<PadK>::of(data, stride, rows, k).from(first, 0);
    }

    template <class Any> static TT_INLINE Any at(Any view, int step) {
        return Transposed ? view.from(step * TILE_K, 0) : view.from(0, step * TILE_K);
    }
};

using PanelA = Panel<TILE_M, TRANSPOSED_A, PAD_M>;
using PanelB = Panel<TILE_N, TRANSPOSED_B, PAD_N>;

struct Panels {
    PanelA a;
    PanelB b;
};

// One step's tiles in LDS.
struct Buffers {
    static constexpr int bytes = PanelA::Buffer::bytes + PanelB::Buffer::bytes;
    PanelA::Buffer a;
    PanelB::Buffer b;

    static TT_INLINE Buffers number(int index) {
        char* memory = tt::dynamic_shared() + index * bytes;
        return {PanelA::Buffer::in(memory), PanelB::Buffer::in(memory + PanelA::Buffer::bytes)};
    }
};

// One step's tiles in the block's registers.
struct Prefetch {
    static constexpr int reads = PanelA::Fetcher::reads + PanelB::Fetcher::reads;
    static constexpr int writes = PanelA::Fetcher::writes + PanelB::Fetcher::writes;
    PanelA::Fetcher a;
    PanelB::Fetcher b;

    TT_INLINE void load(const Panels& from, int step) {
        from.a.fetch(a, step);
        from.b.fetch(b, step);
    }

    TT_INLINE void store(Buffers to) const {
        a.store(to.a.tile);
        b.store(to.b.tile);
    }
};

// The same for any step of any matrices.
struct WordPrefetch {
    tt::WordFetch<PanelA::Fetcher> a;
    tt::WordFetch<PanelB::Fetcher> b;

    TT_INLINE void load(const Panels& from, int step) {
        a.load(from.a.guarded_at(step));
        b.load(from.b.guarded_at(step));
    }

    TT_INLINE void store(Buffers to, const Panels& from, int step) const {
        a.store(to.a.tile, from.a.guarded_at(step));
        b.store(to.b.tile, from.b.guarded_at(step));
    }
};

// What a wave needs for one slice, WARP_K deep, of all its warp tiles.
struct Fragments {
    tt::OperandA<Op> a[repeats_m];
    tt::OperandB<Op> b[repeats_n];

    TT_INLINE void read(Buffers from, Wave wave, int slice) {
        const int k = slice * pattern_k + wave.k * WARP_K;
        TT_UNROLL for (int i = 0; i < repeats_m; ++i) from.a.read(a[i], i * pattern_m + wave.m * WARP_M, k);
        TT_UNROLL for (int j = 0; j < repeats_n; ++j) from.b.read(b[j], j * pattern_n + wave.n * WARP_N, k);
    }

    TT_INLINE void multiply(Sums& sums) const {
        TT_UNROLL for (int i = 0; i < repeats_m; ++i)
            TT_UNROLL for (int j = 0; j < repeats_n; ++j) tt::mma<Op>(sums.tiles[i][j], a[i], b[j]);
    }
};

TT_INLINE void multiply_slice(Sums& sums, Buffers buffers, Wave wave, int slice) {
    Fragments fragments;
    fragments.read(buffers, wave, slice);
    fragments.multiply(sums);
    // FMA's operands are large, and the compiler would read them all ahead until they spill.
    if constexpr (Op::instructions == 0) tt::schedule_fence();
}

TT_INLINE void multiply(Sums& sums, Buffers buffers, Wave wave) {
    TT_UNROLL for (int slice = 0; slice < repeats_k; ++slice) multiply_slice(sums, buffers, wave, slice);
}

}  // namespace portable
