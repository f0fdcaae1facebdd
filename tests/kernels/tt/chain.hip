// (S - max S + row) V for S = Q K^T, over two tiles of keys: the parts of the tile library that attention needs.
#include <tt/tiles.h>

using T = tt::DTYPE;
using First = tt::Mma<T, SIZE, SIZE, DEPTH>;
using Second = tt::ChainedMma<T, SIZE, SIZE, DEPTH>;
using View = tt::GlobalView<const T>;

constexpr int waves = 2, threads = waves * tt::wave_size, keys = 32, dims = 64;

extern "C" __global__ void __launch_bounds__(threads)
    chain(const T* q, const T* k, const T* v, float* out, int stride, int rows, int length) {
    const int first_row = tt::wave_id() * SIZE;
    tt::OperandA<First, SIZE, dims> queries;
    tt::load(queries, View::of(q, stride, rows, dims).from(first_row));
    const View all_keys = View::of(k, stride, length, dims), all_values = View::of(v, stride, length, dims);

    using Keys = tt::OperandBuffer<First, keys, dims>;
    char* const after_keys = tt::dynamic_shared() + 2 * Keys::bytes;
#if ASYNC
    using Values = tt::SharedTile<T, keys, dims>;
    using KeyCopy = tt::AsyncCopy<Keys::Tile, threads>;
    using ValueCopy = tt::AsyncCopy<Values, threads>;
#else
    using Values = tt::OperandBuffer<Second, dims, keys, true>;
#endif
    TT_UNROLL for (int tile = 0; tile < 2; ++tile) {
#if ASYNC
        KeyCopy::start(Keys::in(tt::dynamic_shared(), tile).tile, all_keys.from(tile * keys));
        ValueCopy::start(Values::in(after_keys, tile), all_values.from(tile * keys));
#else
        Keys::Fetcher<threads> key_fetch;
        Values::Fetcher<threads> value_fetch;
        key_fetch.load(all_keys.from(tile * keys));
        value_fetch.load(all_values.from(tile * keys));
        key_fetch.store(Keys::in(tt::dynamic_shared(), tile).tile);
        value_fetch.store(Values::in(after_keys, tile).tile);
#endif
    }

    tt::Accumulator<Second, SIZE, dims> sums{};
    TT_UNROLL for (int tile = 0; tile < 2; ++tile) {
#if ASYNC
        if (tile == 0) tt::wait_async<2, KeyCopy, ValueCopy>();
        else tt::wait_async<0>();
#endif
        tt::block_barrier();
        tt::OperandB<First, keys, dims> key_tile;
        Keys::in(tt::dynamic_shared(), tile).read(key_tile, 0, 0);
        tt::Accumulator<First, SIZE, keys> scores{};
        tt::mma<First>(scores, queries, key_tile);

        const auto greater = [](float a, float b) { return fmaxf(a, b); };
        auto peaks = tt::RowsOf<decltype(scores)>::filled(-INFINITY);
        tt::fold_rows(peaks, scores, greater);
        tt::combine_lanes(peaks, greater);
        tt::transform_rows(scores, [&](float score, int entry) { return score - peaks[entry] + peaks.row(entry); });

        tt::OperandB<Second, dims, keys> value_tile;
#if ASYNC
        tt::load_transposed(value_tile, Values::in(after_keys, tile));
#else
        Values::in(after_keys, tile).read(value_tile, 0, 0);
#endif
        tt::mma<Second>(sums, tt::to_operand<Second>(scores), value_tile);
    }
    tt::store(tt::GlobalView<float>::of(out, dims, rows, dims).from(first_row), sums);
}
