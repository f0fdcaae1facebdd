// Small kernels, each with a switch that leaves out what makes it right.

__global__ void pass_to_next_wave(float* x, bool barrier) {
    __shared__ alignas(float4) float lds[128];
    int i = threadIdx.x;
    lds[i] = x[blockIdx.x * 128 + i];
    if (barrier) __syncthreads();
    if (i >= 64) x[blockIdx.x * 128 + i] = lds[i - 64];
}

__global__ void pass_to_previous_lane(float* x, bool barrier) {
    __shared__ float lds[64];
    lds[threadIdx.x] = x[threadIdx.x];
    if (barrier) __syncwarp();
    x[threadIdx.x] = lds[(threadIdx.x + 1) % 64];
}

__global__ void read_fresh_lds(float* x) {
    __shared__ float fixed[64], never_written[64];
    extern __shared__ float dynamic[];
    int i = threadIdx.x;
    float* own = x + (blockIdx.x * 64 + i) * 3;
    own[0] = fixed[i], own[1] = dynamic[i], own[2] = never_written[i];
    fixed[i] = dynamic[i] = 1;
}

__global__ void leave_early(int threads_that_stay) {
    if (blockIdx.y == 2 && threadIdx.x >= threads_that_stay) return;
    __syncthreads();
}

__global__ void write_dynamic_lds(int index) {
    extern __shared__ float dynamic[];
    dynamic[index] = 0;
}

#define GLOBAL(pointer) (__attribute__((address_space(1))) void*)(pointer)
#define LDS(pointer) (__attribute__((address_space(3))) void*)(pointer)

// Copies two rows over zeros, lets `in_flight` of the copies stay unfinished, and reads both rows backwards.
__global__ void copy_rows(const float* x, float* out, int in_flight) {
    constexpr int width = BYTES / 4, row_size = 64 * width, other_counters = 0xf70;
    __shared__ alignas(BYTES > 4 ? 16 : 4) float lds[2][row_size];
    int i = threadIdx.x;
    for (int j = i; j < row_size; j += 64) lds[0][j] = lds[1][j] = 0;
    __syncthreads();
    for (int row = 0; row < 2; row++) {
        const float* source = x + row * row_size + i * width;
        if (i != 5) __builtin_amdgcn_global_load_lds(GLOBAL(source), LDS(lds[row]), BYTES, 0, 0);
    }
    if (in_flight == 0) __builtin_amdgcn_s_waitcnt(other_counters | 0);
    if (in_flight == 1) __builtin_amdgcn_s_waitcnt(other_counters | 1);
    __syncthreads();
    for (int j = row_size - 1 - i; j >= 0; j -= 64) out[j] = lds[0][j], out[row_size + j] = lds[1][j];
}

__global__ void copy_to_global(float* x) {
    __builtin_amdgcn_global_load_lds(GLOBAL(x), LDS(x), 4, 0, 0);
}

// Each branch has its own set of active lanes, and all of them meet again afterwards.
__global__ void diverge(long* out) {
    int lane = threadIdx.x, sum = 1;
    long mask = lane % 3 ? __ballot(lane < 40) : -__ballot(1);
    if (lane >= 48) {
        for (int step = 1; step < 16; step *= 2) sum += __shfl_xor(sum, step);
    }
    out[lane] = mask;
    out[64 + lane] = __shfl(sum, 63 - lane);
    if (lane > 20) out[128 + lane] = __builtin_amdgcn_readfirstlane(lane);
}
