// D = A * B + D for a whole wave, with each element in the lane and register where AMD's hardware keeps it.
#pragma once

namespace tt_sim {

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// The registers of one lane.
struct Operands {
    void *a, *b, *c;
};

struct Bf16;

template <class T, int N> inline void widen(const void* from, float* to) {
    if constexpr (__is_same(T, float)) {
        __builtin_memcpy(to, from, sizeof(float) * N);
    } else if constexpr (__is_same(T, Bf16)) {
        Vector<unsigned, N> bits = __builtin_convertvector(*(const Vector<unsigned short, N>*)from, decltype(bits));
        bits <<= 16;
        __builtin_memcpy(to, &bits, sizeof bits);
    } else {
        auto values = __builtin_convertvector(*(const Vector<T, N>*)from, Vector<float, N>);
        __builtin_memcpy(to, &values, sizeof values);
    }
}

// Lanes form groups of M. Lane i of each group holds part of row i of A, and the same part of column i of B and of D.
// Which k those parts are does not change the product. The groups take turns at the rows of D, `Run` rows at a time.
template <class T, int Lanes, int M, int K, int Run, int InputGroups = Lanes / M>
void multiply(const Operands* lanes) {
    constexpr int groups = Lanes / M, per_lane = K / InputGroups, registers = M / groups;
    // The rows of A are placed so that the results for each lane come out side by side.
    alignas(128) float a[K][M], b[M][K];
    for (int i = 0; i < M; i++) {
        int place = i / Run % groups * registers + i / (Run * groups) * Run + i % Run;
        for (int group = 0; group < InputGroups; group++) {
            float row[per_lane];
            widen<T, per_lane>(lanes[group * M + i].a, row);
            for (int k = 0; k < per_lane; k++) a[group * per_lane + k][place] = row[k];
            widen<T, per_lane>(lanes[group * M + i].b, &b[i][group * per_lane]);
        }
    }
    // Enough columns at once to hide the latency of an FMA.
    constexpr int columns = 64 / M;
    for (int first = 0; first < M; first += columns) {
        Vector<float, M> sums[columns] = {};
        for (int k = 0; k < K; k++) {
            for (int j = 0; j < columns; j++) sums[j] += *(const Vector<float, M>*)a[k] * b[first + j][k];
        }
        for (int j = 0; j < columns; j++) {
            for (int group = 0; group < groups; group++) {
                using Part = Vector<float, registers>;
                *(Part*)lanes[group * M + first + j].c += ((const Part*)&sums[j])[group];
            }
        }
    }
}

// RDNA3 wants the 32 bytes of A and of B in both halves of the wave.
inline bool halves_agree(const Operands* lanes) {
    for (int i = 0; i < 16; i++) {
        if (__builtin_memcmp(lanes[i].a, lanes[i + 16].a, 32)) return false;
        if (__builtin_memcmp(lanes[i].b, lanes[i + 16].b, 32)) return false;
    }
    return true;
}

}  // namespace tt_sim
