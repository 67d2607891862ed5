// Gradients of kernel values with respect to the points, from which a metric is learned.
#pragma once

#include "simd/kernel_rows.hpp"

namespace kertile {
namespace {

// The derivative of a formula with respect to s, given its value there.
inline Doubles slope(Manhattan /*formula*/, Doubles /*s*/, Doubles value) { return -value; }
inline Doubles slope(Matern /*formula*/, Doubles s, Doubles value) {
  return -1.5 * value / (1.0 + square_root(3.0 * s));
}

// `weight` times the derivative of |difference|^Power, which is taken as 0 at a tie.
template <int Power>
Doubles weighted_term_slope(Doubles weight, Doubles difference) {
  if constexpr (Power == 2) return 2.0 * weight * difference;
  return (difference > 0 ? weight : Doubles{}) - (difference < 0 ? weight : Doubles{});
}

template <class Formula>
[[gnu::flatten]] double kernel_slopes(View<const double> queries, View<const double> features,
                                      View<const double> weights, View<double> scratch,
                                      View<double> out) {
  Doubles total = {};
  for_distances<Formula::kPower>(queries, features, [&](Index query, Index point, Doubles s) {
    const Doubles weight = load(weights.data + query * weights.stride + point);
    const Doubles value = Formula::template value<double>(s);
    total += weight * value;
    store(scratch.data + query * scratch.stride + point, weight * slope(Formula{}, s, value));
  });
  constexpr Index kStep = kLanes<double>;
  for (Index query = 0; query < queries.rows; ++query) {
    const double* slopes = scratch.data + query * scratch.stride;
    for (Index feature = 0; feature < features.rows; ++feature) {
      const double here = queries.data[query * queries.stride + feature];
      const double* values = features.data + feature * features.stride;
      const auto term = [&](Index point) {
        return weighted_term_slope<Formula::kPower>(load(slopes + point),
                                                    here - load(values + point));
      };
      Doubles even = {};
      Doubles odd = {};
      for (Index point = 0; point < features.cols; point += 2 * kStep) {
        even += term(point);
        odd += term(point + kStep);
      }
      out.data[query * out.stride + feature] = lane_sum<double>(even + odd);
    }
  }
  return lane_sum<double>(total);
}

}  // namespace
}  // namespace kertile
