// Vectors of the width that this file is being compiled for. Only loops.cpp includes it.
#pragma once

#include <cstdint>

#include "support/view.hpp"

namespace kertile {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
constexpr const char* kInstructionSet = "avx512";
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr const char* kInstructionSet = "avx2";
#elif defined(__x86_64__)
constexpr int kVectorBytes = 16;
constexpr const char* kInstructionSet = "sse2";
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr const char* kInstructionSet = "neon";
#else
constexpr int kVectorBytes = 16;
constexpr const char* kInstructionSet = "generic";
#endif

template <class T, int Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

template <class T, int Bytes = kVectorBytes>
using Vec = typename VectorOf<T, Bytes>::Type;

template <class T>
constexpr Index kLanes = kVectorBytes / sizeof(T);

using Doubles = Vec<double>;

template <class T>
Vec<T> load(const T* from) {
  Vec<T> vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T, class V>
void store(T* to, V vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Stores doubles as T.
template <class T>
void store_as(T* to, Doubles vector) {
  store(to, __builtin_convertvector(vector, Vec<T, kLanes<double> * sizeof(T)>));
}

template <class T>
Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

template <class V>
V greatest(V a, V b) {
  return a > b ? a : b;
}

template <class V>
V least(V a, V b) {
  return a < b ? a : b;
}

// Folds the lanes by halves, which takes log₂ steps where a loop over them would take them all.
template <class T, class V, class Combine>
T reduce(V vector, Combine combine) {
  if constexpr (sizeof(V) == 2 * sizeof(T)) {
    return combine(vector[0], vector[1]);
  } else {
    Vec<T, sizeof(V) / 2> halves[2];
    __builtin_memcpy(halves, &vector, sizeof vector);
    return reduce<T>(combine(halves[0], halves[1]), combine);
  }
}

template <class T>
T lane_sum(Vec<T> vector) {
  return reduce<T>(vector, [](auto a, auto b) { return a + b; });
}

inline Doubles absolute(Doubles x) {
  return reinterpret_cast<Doubles>(reinterpret_cast<Vec<std::int64_t>>(x) & INT64_MAX);
}

inline Doubles square_root(Doubles x) {
  Doubles root;
#pragma omp simd
  for (int lane = 0; lane < kLanes<double>; ++lane) root[lane] = __builtin_sqrt(x[lane]);
  return root;
}

// The terms of exp(x) from First on, over x^First. Splitting them in halves (Estrin's scheme)
// makes a shorter chain of dependent steps than Horner's does, and that chain sets the speed.
template <int First, int Count>
Doubles taylor_exp(Doubles x) {
  if constexpr (Count == 1) {
    double factorial = 1;
    for (int factor = 2; factor <= First; ++factor) factorial *= factor;
    return broadcast(1 / factorial);
  } else {
    constexpr int kLower = Count > 8 ? 8 : Count > 4 ? 4 : Count > 2 ? 2 : 1;
    Doubles power = x;
    for (int exponent = 1; exponent < kLower; exponent *= 2) power *= power;
    return taylor_exp<First + kLower, Count - kLower>(x) * power + taylor_exp<First, kLower>(x);
  }
}

// exp(-x) for x ≥ 0, as accurate as a T can hold. Results below 1e-20 are zero, which keeps
// denormals out of kernel matrices.
template <class T>
Doubles decay(Doubles x) {
  constexpr double kRound = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  const Doubles shifted = kRound - x * 1.4426950408889634;
  const Doubles power = shifted - kRound;
  const Doubles rest = (-x - power * 0x1.62e42feep-1) - power * 0x1.a39ef35793c76p-33;
  const Doubles near_one = taylor_exp<1, sizeof(T) == sizeof(float) ? 7 : 12>(rest) * rest + 1.0;
  using Bits = Vec<std::uint64_t>;
  const Bits bits = reinterpret_cast<Bits>(near_one) + (reinterpret_cast<Bits>(shifted) << 52);
  return x < 46.0 ? reinterpret_cast<Doubles>(bits) : Doubles{};
}

}  // namespace
}  // namespace kertile
