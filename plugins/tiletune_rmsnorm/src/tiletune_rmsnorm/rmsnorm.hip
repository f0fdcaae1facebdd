// y = x / sqrt(mean(x * x) + epsilon) * weight, along each row. A row stays in registers, so x is read once.
#include <hip/hip_runtime.h>
#include <tt/dtypes.h>

using T = tt::DTYPE;

// What one load or store moves.
struct alignas(WIDTH * sizeof(T)) Pack {
    T at[WIDTH];
};

constexpr int row_packs = HIDDEN / WIDTH;
constexpr int thread_packs = (row_packs + THREADS - 1) / THREADS;

// The sum of `value` over the THREADS threads of this row.
__device__ float row_sum(float value) {
    __shared__ float partial[BLOCK_ROWS][THREADS / 32];
#pragma unroll
    for (int mask = 16; mask > 0; mask /= 2) value += __shfl_xor(value, mask);
    if (threadIdx.x % 32 == 0) partial[threadIdx.y][threadIdx.x / 32] = value;
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int part = 0; part < THREADS / 32; ++part) sum += partial[threadIdx.y][part];
    return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS * BLOCK_ROWS)
rmsnorm(const Pack* __restrict__ x, const Pack* __restrict__ weight, Pack* __restrict__ y, int rows, int64_t x_stride,
        int64_t y_stride, float epsilon) {
    int64_t row = int64_t(blockIdx.x) * BLOCK_ROWS + threadIdx.y;
    // Threads past the last row still have to reach the barrier.
    auto inside = [&](int i) { return row < rows && threadIdx.x + i * THREADS < row_packs; };

    // All loads are issued before the first is used, so that they are in flight together.
    Pack held[thread_packs] = {};
#pragma unroll
    for (int i = 0; i < thread_packs; ++i)
        if (inside(i)) held[i] = x[row * x_stride + threadIdx.x + i * THREADS];

    float squares = 0;
#pragma unroll
    for (int i = 0; i < thread_packs; ++i)
#pragma unroll
        for (int j = 0; j < WIDTH; ++j) squares += float(held[i].at[j]) * float(held[i].at[j]);
    float scale = rsqrtf(row_sum(squares) / HIDDEN + epsilon);

#pragma unroll
    for (int i = 0; i < thread_packs; ++i) {
        if (!inside(i)) continue;
        Pack gain = weight[threadIdx.x + i * THREADS], result;
#pragma unroll
        for (int j = 0; j < WIDTH; ++j) result.at[j] = T(float(held[i].at[j]) * scale * float(gain.at[j]));
        y[row * y_stride + threadIdx.x + i * THREADS] = result;
    }
}
