// Finding a query's nearest points, and conditioning on them.
#pragma once

#include "simd/vector.hpp"

namespace kertile {
namespace {

inline void rate_points(double* values, const double* halves, const Index* folds, Index own,
                        double* maxima, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    values[i] -= halves[i] + (folds[i] == own ? __builtin_inf() : 0.0);
    maxima[i] = greatest(values[i], maxima[i]);
  }
}

// Only the upper triangle matters, but whole vectors are quicker than its exact rows.
inline double last_pivot(View<double> matrix) {
  constexpr Index kStep = kLanes<double>;
  const Index last = matrix.rows - 1;
  for (Index pivot = 0; pivot < last; ++pivot) {
    const double* row = matrix.data + pivot * matrix.stride;
    const double inverse = row[pivot] > 0 ? 1 / row[pivot] : 0;
    for (Index j = (pivot + 1) / kStep * kStep; j <= last; j += kStep) {
      const Doubles scaled = load(row + j) * inverse;
      for (Index i = pivot + 1; i < least(j + kStep, matrix.rows); ++i) {
        double* lower = matrix.data + i * matrix.stride + j;
        store(lower, load(lower) - row[i] * scaled);
      }
    }
  }
  return matrix.data[last * matrix.stride + last];
}

}  // namespace
}  // namespace kertile
