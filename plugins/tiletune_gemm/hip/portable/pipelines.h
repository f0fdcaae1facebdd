// The main loops. Each adds the whole, aligned steps from `first` to `last` to the sums, and ends with LDS free.
// A load past `last` repeats that step, which keeps branches out of the loop.
#pragma once
#include "operands.h"

namespace portable {

// One LDS buffer, and several steps in flight from memory.
TT_INLINE void mem(Sums& sums, const Panels& panels, Wave wave, int first, int last) {
    // A step takes four registers for each read.
    constexpr int depth = tt::larger(2, tt::smaller(4, 12 / Prefetch::reads));
    const Buffers buffers = Buffers::number(0);
    Prefetch ahead[depth];
    TT_UNROLL for (int i = 0; i < depth; ++i) ahead[i].load(panels, tt::smaller(first + i, last));

    TT_ROLLED for (int step = first; step <= last; step += depth) {
        TT_UNROLL for (int i = 0; i < depth; ++i) {
            ahead[i].store(buffers);
            ahead[i].load(panels, tt::smaller(step + i + depth, last));
            tt::block_barrier();
            if (step + i <= last) multiply(sums, buffers, wave);
            tt::block_barrier();
        }
    }
}

// All of a step's fragments. Once they are read, LDS is free again.
struct WholeStep {
    Fragments slices[repeats_k];

    TT_INLINE void read(Buffers from, Wave wave) {
        tt::block_barrier();
        TT_UNROLL for (int slice = 0; slice < repeats_k; ++slice) slices[slice].read(from, wave, slice);
        tt::block_barrier();
    }

    TT_INLINE void multiply(Sums& sums) const {
        TT_UNROLL for (int slice = 0; slice < repeats_k; ++slice) slices[slice].multiply(sums);
    }
};

// Spreads a step's LDS writes and global reads among its matrix instructions.
TT_INLINE void interleave_memory_with_products() {
    constexpr int fragments = (TILE_M / WAVE_M / Op::C::rows) * (TILE_N / WAVE_N / Op::C::cols);
    constexpr int products = fragments * (TILE_K / WAVE_K / Op::A::cols) * Op::instructions;
    if constexpr (products > 0) {
        TT_UNROLL for (int i = 0; i < Prefetch::reads; ++i) {
            tt::schedule_group<tt::Unit::shared_write, tt::ceil_div(Prefetch::writes, Prefetch::reads)>();
            tt::schedule_group<tt::Unit::global_read, 1>();
            tt::schedule_group<tt::Unit::matrix, products / Prefetch::reads>();
        }
    }
}

// One LDS buffer. While a step is multiplied from registers, the next is written to LDS and the one after is loaded.
TT_INLINE void compv3(Sums& sums, const Panels& panels, Wave wave, int first, int last) {
    const Buffers buffers = Buffers::number(0);
    Prefetch ahead;
    WholeStep held;
    ahead.load(panels, first);
    ahead.store(buffers);
    ahead.load(panels, tt::smaller(first + 1, last));
    held.read(buffers, wave);
    TT_ROLLED for (int step = first; step < last; ++step) {
        ahead.store(buffers);
        ahead.load(panels, tt::smaller(step + 2, last));
        held.multiply(sums);
        interleave_memory_with_products();
        tt::schedule_fence();
        held.read(buffers, wave);
    }
    held.multiply(sums);
}

// Two LDS buffers in turn: one is multiplied while the other is filled, so a step needs one barrier.
TT_INLINE void compv4(Sums& sums, const Panels& panels, Wave wave, int first, int last) {
    Prefetch ahead;
    ahead.load(panels, first);
    ahead.store(Buffers::number(0));
    tt::block_barrier();

    TT_ROLLED for (int step = first, turn = 0; step <= last; ++step, turn ^= 1) {
        ahead.load(panels, tt::smaller(step + 1, last));
        tt::schedule_fence();
        multiply(sums, Buffers::number(turn), wave);
        tt::schedule_fence();
        ahead.store(Buffers::number(turn ^ 1));
        tt::block_barrier();
    }
}

// For what no pipeline takes: a last step that is partial, or matrices that wide loads cannot read.
// Each step is in flight from memory while the one before it is multiplied.
TT_INLINE void by_words(Sums& sums, const Panels& panels, Wave wave, int first, int last) {
    if (first > last) return;
    const Buffers buffers = Buffers::number(0);
    TT_ROLLED for (int step = first; step <= last + 1; ++step) {
        WordPrefetch ahead;
        if (step <= last) ahead.load(panels, step);
        if (step > first) {
            TT_ROLLED for (int slice = 0; slice < repeats_k; ++slice) multiply_slice(sums, buffers, wave, slice);
            tt::block_barrier();
        }
        if (step > last) break;
        ahead.store(buffers, panels, step);
        tt::block_barrier();
    }
}

}  // namespace portable
