// An A operand that stays in registers for a whole kernel, as attention's queries do.
#pragma once
#include <tt/mma.h>

namespace tt {

template <class Op, int Rows, int Depth> struct HeldOperand {
    // RDNA3 wants the whole operand in both halves of the wave. Of a deep one, each half keeps only its share.
    static constexpr bool halved = Op::A::elements == 16 && Depth > 128;
    using Layout = choose<halved, LanePerRow<16, 8, 8, 2>, typename Op::A>;
    using Tile = RegisterTile<typename Op::Element, Rows, Depth, Layout>;

    Tile tile;

    // The operand of the step that starts at `k`.
    TT_INLINE OperandA<Op, Rows> step(int k) const {
        const auto own = columns<Op::k>(tile, k);
        if constexpr (!halved) {
            return own;
        } else {
            OperandA<Op, Rows> whole{};
            TT_UNROLL for (int r = 0; r < own.down; ++r)
                TT_UNROLL for (int c = 0; c < own.across; ++c)
                    TT_UNROLL for (int w = 0; w < 4; ++w) {
                        const uint32 mine = own.fragments[r][c].words[w], theirs = from_other_half(mine);
                        whole.fragments[r][c].words[w] = lane_id() < 16 ? mine : theirs;
                        whole.fragments[r][c].words[w + 4] = lane_id() < 16 ? theirs : mine;
                    }
            return whole;
        }
    }

  private:
    static TT_INLINE uint32 from_other_half(uint32 value) {
#if TT_RDNA3
        return __builtin_amdgcn_permlanex16(value, value, 0x76543210, 0xfedcba98, false, false);
#else
        return shuffle_xor(value, 16);
#endif
    }
};

}  // namespace tt
