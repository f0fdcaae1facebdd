// __launch_bounds__ in each place and form that HIP allows.

template <int Threads> __global__ void __launch_bounds__(Threads) templated(int* x) { x[threadIdx.x] = 1; }
template __global__ void templated<32>(int*);

constexpr unsigned long waves = 2;

__global__ void __launch_bounds__(waves * 64, 2) mark(int* x) { x[threadIdx.x] = 1; }
extern "C" __launch_bounds__(64) __global__ void mark_c(int* x) { x[threadIdx.x] = 1; }
static __global__ void __launch_bounds__(64) mark_static(int* x) { x[threadIdx.x] = 1; }
__global__ void mark_unbounded(int* x) { x[threadIdx.x] = 1; }
