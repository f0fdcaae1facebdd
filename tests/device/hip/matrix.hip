// One matrix instruction on registers read straight from memory: lane i gets the i-th a, b and c.
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

#if INPUTS == 1
using Input = ELEMENT;
#else
using Input = Vector<ELEMENT, INPUTS>;
#endif

__global__ void multiply(const Input* a, const Input* b, Vector<float, OUTPUTS>* c) {
    int i = threadIdx.x;
#if TT_WAVE_SIZE == 64
    c[i] = BUILTIN(a[i], b[i], c[i], 0, 0, 0);
#else
    c[i] = BUILTIN(a[i], b[i], c[i]);
#endif
}
