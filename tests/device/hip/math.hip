// Each ROW evaluates one function on every input. The test reads their names from this file.
#include <cmath>

#define ROW(name, ...) out[row++ * gridDim.x * blockDim.x + i] = name(__VA_ARGS__);

__global__ void floats(const float* xs, const float* ys, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, row = 0;
    float x = xs[i], y = ys[i];
    ROW(fabsf, x) ROW(floorf, x) ROW(ceilf, x) ROW(truncf, x) ROW(rintf, x) ROW(sqrtf, x) ROW(rsqrtf, x) ROW(cbrtf, x)
    ROW(expf, x) ROW(exp2f, x) ROW(exp10f, x) ROW(expm1f, x) ROW(logf, x) ROW(log2f, x) ROW(log10f, x) ROW(log1pf, x)
    ROW(sinf, x) ROW(cosf, x) ROW(tanf, x) ROW(asinf, x) ROW(acosf, x) ROW(atanf, x)
    ROW(sinhf, x) ROW(coshf, x) ROW(tanhf, x) ROW(erff, x) ROW(erfcf, x) ROW(std::tanh, x)
    ROW(asinhf, x) ROW(acoshf, x) ROW(atanhf, x)
    ROW(fminf, x, y) ROW(fmaxf, x, y) ROW(fmodf, x, y) ROW(powf, x, y) ROW(atan2f, x, y) ROW(hypotf, x, y)
}

__global__ void doubles(const double* xs, const double* ys, double* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, row = 0;
    double x = xs[i], y = ys[i];
    ROW(sqrt, x) ROW(rsqrt, x) ROW(cbrt, x) ROW(exp, x) ROW(exp2, x) ROW(expm1, x)
    ROW(log, x) ROW(log2, x) ROW(log10, x) ROW(log1p, x)
    ROW(sin, x) ROW(cos, x) ROW(tan, x) ROW(asin, x) ROW(acos, x) ROW(atan, x) ROW(sinh, x) ROW(cosh, x) ROW(tanh, x)
    ROW(asinh, x) ROW(acosh, x) ROW(atanh, x) ROW(pow, x, y) ROW(atan2, x, y)
}

__global__ void fast(const float* xs, const float* ys, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, row = 0;
    float x = xs[i], y = ys[i];
    ROW(__expf, x) ROW(__logf, x) ROW(__log2f, x) ROW(__sinf, x) ROW(__cosf, x) ROW(__saturatef, x)
    ROW(__exp10f, x) ROW(__log10f, x) ROW(normcdff, x)
    ROW(__powf, x, y) ROW(__fdividef, x, y) ROW(__fmul_rn, x, y) ROW(__fadd_rn, x, y) ROW(__fsub_rn, x, y)
}
