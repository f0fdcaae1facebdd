// Each row is what one cross-lane builtin gives a lane when every lane offers its own number.
__global__ void lanes(int* out) {
    int lane = __lane_id(), row = 0;
    auto put = [&](int value) { out[row++ * warpSize + lane] = value; };
    put(__builtin_amdgcn_ds_bpermute(4 * (lane + 7), lane));
    put(__builtin_amdgcn_ds_swizzle(lane, 0x401f));
    put(__builtin_amdgcn_ds_swizzle(lane, 0x00b8));
    put(__builtin_amdgcn_ds_swizzle(lane, 0x801b));
    put(__builtin_amdgcn_readlane(lane, 9));
    put(__builtin_amdgcn_update_dpp(-1, lane, 0x112, 15, 15, false));
    put(__builtin_amdgcn_update_dpp(-1, lane, 0x101, 15, 15, true));
    put(__builtin_amdgcn_update_dpp(-1, lane, 0x123, 1, 7, false));
    put(__builtin_amdgcn_mov_dpp(lane, 0x141, 15, 15, true));
    put(__builtin_amdgcn_perm(0x80706050, lane, 0x0c0b0500));
#if TT_WAVE_SIZE == 32
    put(__builtin_amdgcn_permlanex16(0, lane, 0x76543210, 0xfedcba98, false, false));
    put(__builtin_amdgcn_permlane16(0, lane, 0x89abcdef, 0x01234567, false, false));
#else
    auto halves = __builtin_amdgcn_permlane32_swap(lane, 100 + lane, false, false);
    put(halves[0]);
    put(halves[1]);
#endif
}
