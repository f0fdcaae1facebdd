// Blocks that share a tile's K add up their sums, always in the order of K, and each writes a share of the columns.
#pragma once
#include "window.h"

TT_INLINE void add(Slot& sum, float4 part) { sum[0] += part.x, sum[1] += part.y, sum[2] += part.z, sum[3] += part.w; }

// With SPLIT_K the blocks are a cluster, and send each other their sums.
TT_INLINE void reduce_in_cluster(const Arguments& p, const Sums& sums, const Terms& terms, Tile tile) {
    constexpr int slots = kOutColumns / 8 / SPLIT_K;
    const Partials partials{address_of(lds().output), {address_of(lds().partials_landed)}, blockIdx.x % SPLIT_K};
    cluster_wait();
    if (terms.warp >= kStoringWarps) return;
    if (threadIdx.x == 0) partials.open(kStoringWarps);
    float own[kOutBands * halves][4 * slots];
    TT_UNROLL for (int strip = 0; strip < kOutBands * halves; ++strip)
        scatter(partials, sums[strip / halves][strip % halves], own[strip], strip * slots);
    partials.await();
    TT_UNROLL for (int band = 0; band < kOutBands; ++band) {
        Slot total[slots][halves] = {};
        TT_UNROLL for (int i = 0; i < slots * halves; ++i) {
            const int slot = i / halves, strip = band * halves + i % halves;
            const float* mine = own[strip] + 4 * slot;
            // Whichever block adds them, since tiles overlap at the edge and must agree there.
            TT_UNROLL for (int other = 0; other < SPLIT_K; ++other) {
                if (other == partials.rank) add(total[slot][i % halves], {mine[0], mine[1], mine[2], mine[3]});
                if (other < SPLIT_K - 1) add(total[slot][i % halves], partials.received(other, strip * slots + slot));
            }
        }
        write_slots(p, terms, tile, total, band, partials.rank * slots * 8);
    }
}

// Where the twins of a warp meet, one from each part of K. A block may wait in vain, since another kernel can keep the
// others from starting. It then leaves its share to the last that comes, and makes room.
struct Meeting {
    // The word counts those that came and those that went, and has a bit for each share that was left.
    static constexpr unsigned long long went = 1 << 8, first_share = 1ull << 32;
    unsigned long long* word;
    unsigned parts;

    // The shares that this warp is to add up, as bits. If it has any, it sees what all of its twins wrote before.
    TT_INLINE unsigned join(int part, int patience) const {
        unsigned shares = 1u << part;
        __syncwarp();
        if (threadIdx.x % 32 == 0) {
            unsigned long long seen;
            asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;" : "=l"(seen) : "l"(word) : "memory");
            if (all_came(++seen)) shares |= seen / first_share;
            for (const long long start = clock64(); !all_came(seen) && clock64() - start < patience;)
                asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(word) : "memory");
            if (!all_came(seen))
                asm volatile("atom.acquire.gpu.global.or.b64 %0, [%1], %2;"
                             : "=l"(seen) : "l"(word), "l"(first_share << part) : "memory");
            if (!all_came(seen)) shares = 0;
        }
        __syncwarp();
        return __shfl_sync(~0u, shares, 0);
    }

    TT_INLINE unsigned long long leave() const { return threadIdx.x % 32 == 0 ? atomicAdd(word, went) : 0; }

    // The next call needs the word at zero. This is apart from `leave`, so that nothing waits for that one's answer.
    TT_INLINE void close_if_last(unsigned long long before_leaving) const {
        if (threadIdx.x % 32 == 0 && before_leaving / went % 256 == parts - 1) *word = 0;
    }

private:
    TT_INLINE bool all_came(unsigned long long seen) const { return seen % went == parts; }
};

constexpr int kStoringThreads = 32 * kStoringWarps, kSlots = kOutColumns / 8, kStrips = kOutBands * halves;
constexpr int kBlockVectors = kStrips * kSlots * kStoringThreads;

// Adds up and writes the slots from `first` to `end`. `of_tile` is this thread's place in the first part's sums. Each
// vector takes hundreds of clocks to come, so as many as the idle ring holds are asked for at once.
TT_INLINE void add_up_slots(const Arguments& p, const Terms& terms, Tile tile, const float4* of_tile, int first, int end) {
    constexpr int room = (sizeof(Shared::a) + sizeof(Shared::b)) / sizeof(float4) / kStoringThreads / kStrips;
    const int parts = p.parts.value, part_vectors = p.streamed.value * kSharers * kBlockVectors;
    const auto place = [](int i) { return address_of(lds().a) + (i * kStoringThreads + threadIdx.x) * uint32_t(sizeof(float4)); };
    TT_ROLLED for (const int most = p.parts.quotient(room); first < end; first += most) {
        const int count = min(most, end - first);
        TT_ROLLED for (int slot = 0; slot < count; ++slot) {
            const float4* from = of_tile + (first + slot) * kStoringThreads;
#pragma unroll 4
            for (int part = 0; part < parts; ++part, from += part_vectors) TT_UNROLL for (int strip = 0; strip < kStrips; ++strip)
                load_vector(place((slot * parts + part) * kStrips + strip), from + strip * kSlots * kStoringThreads);
        }
        await_vectors();
        TT_ROLLED for (int slot = 0; slot < count; slot += 2) TT_UNROLL for (int band = 0; band < kOutBands; ++band) {
            Slot total[2][halves] = {};
#pragma unroll 4
            for (int part = 0; part < parts; ++part) TT_UNROLL for (int i = 0; i < 2 * halves; ++i) {
                const int at = (min(slot + i / halves, count - 1) * parts + part) * kStrips + band * halves + i % halves;
                add(total[i / halves][i % halves], shared_at<float4>(place(at)));
            }
            write_slots(p, terms, tile, total, band, 8 * (first + slot), count - slot);
        }
    }
}

// With STREAM_K the sums pass through the workspace.
TT_INLINE void reduce_in_memory(const Arguments& p, const Sums& sums, const Terms& terms, Tile tile) {
    const int first_block = blockIdx.x - tile.part * p.streamed.value * kSharers, used = tile.width / 8;
    TT_UNROLL for (int i = 0; i < kStrips * kSlots; ++i) {
        const float* four = sums[i / kSlots / halves][i / kSlots % halves] + i % kSlots * 4;
        float4* to = p.partial_sums + blockIdx.x * kBlockVectors + i * kStoringThreads + threadIdx.x;
        if (i % kSlots < used && terms.warp < kStoringWarps) __stcg(to, {four[0], four[1], four[2], four[3]});
    }
    // After this, no product reads the ring.
    named_wait(kRingIdleBarrier, 128 * CONSUMERS);
    if (terms.warp >= kStoringWarps) return;
    const Meeting meeting{p.counters + first_block * kStoringWarps + terms.warp, p.parts.value};
    unsigned shares = meeting.join(tile.part, p.patience);
    const auto before_leaving = meeting.leave();
    TT_ROLLED for (; shares; shares &= shares - 1) {
        const int share = __ffs(shares) - 1;
        add_up_slots(p, terms, tile, p.partial_sums + first_block * kBlockVectors + threadIdx.x,
                     p.parts.quotient(used * share), p.parts.quotient(used * (share + 1)));
    }
    meeting.close_if_last(before_leaving);
}
