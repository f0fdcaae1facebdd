// Doubles each element by way of scratch memory, and counts the elements by way of a counter.
#include <hip/hip_runtime.h>

extern "C" __global__ void stage(const float* x, float* scratch, int* counter, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        scratch[i] = x[i];
        atomicAdd(counter, 1);
    }
}

extern "C" __global__ void finish(const float* scratch, int* counter, float* doubled, int* count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) doubled[i] = 2 * scratch[i];
    if (i == 0) {
        *count = *counter;
        *counter = 0;
    }
}
