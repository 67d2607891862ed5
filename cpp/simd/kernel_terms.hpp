// The formulas of the centre's terms, with the gradients from which a metric is learned.
#pragma once

#include "simd/kernel_rows.hpp"

namespace kertile {
namespace {

struct Constant {
  static constexpr const char* kName = "constant";
  static constexpr int kPower = 1;
  template <class T>
  static Doubles value(Doubles /*s*/) {
    return broadcast(1.0);
  }
};

struct Linear {
  static constexpr const char* kName = "linear";
  static constexpr int kPower = kProduct;
  template <class T>
  static Doubles value(Doubles s) {
    return s;
  }
};

// The derivative of a formula with respect to s, given its value there.
inline Doubles slope(Constant /*formula*/, Doubles /*s*/, Doubles /*value*/) { return Doubles{}; }
inline Doubles slope(Linear /*formula*/, Doubles /*s*/, Doubles /*value*/) {
  return broadcast(1.0);
}
inline Doubles slope(Gaussian /*formula*/, Doubles /*s*/, Doubles value) { return -value; }
inline Doubles slope(Manhattan /*formula*/, Doubles /*s*/, Doubles value) { return -value; }
inline Doubles slope(Laplace /*formula*/, Doubles s, Doubles value) {
  return s > 0 ? -0.5 * value / square_root(s) : Doubles{};  // The mean of all sides at its peak.
}
inline Doubles slope(Matern /*formula*/, Doubles s, Doubles value) {
  return -1.5 * value / (1.0 + square_root(3.0 * s));
}

inline Doubles amplitude_at(const Amplitudes& amplitudes, const double* query, Index point) {
  Doubles sum = broadcast(amplitudes.shared);
  for (Index i = 0; i < amplitudes.count; ++i) {
    const LabelledAmplitude& term = amplitudes.labelled[i];
    const auto equal = load(term.labels + amplitudes.first + point) == query[term.label];
    sum += equal ? broadcast(term.amplitude) : Doubles{};
  }
  return sum;
}

inline Doubles point_envelope(const Amplitudes& amplitudes, Index point) {
  if (amplitudes.envelopes == nullptr) return broadcast(1.0);
  return load(amplitudes.envelopes + amplitudes.first + point);
}

inline double query_envelope(const Amplitudes& amplitudes, const double* query) {
  return amplitudes.envelopes == nullptr ? 1.0 : query[amplitudes.envelope];
}

template <class Formula>
[[gnu::flatten]] void add_values(View<const double> queries, const Amplitudes& given,
                                 View<const double> sums, View<double> out) {
  const Amplitudes amplitudes = given;
  for (Index row = 0; row < sums.rows; ++row) {
    const double* query = queries.data + row * queries.stride;
    const double own = query_envelope(amplitudes, query);
    for (Index point = 0; point < sums.cols; point += kLanes<double>) {
      const Doubles size =
          amplitude_at(amplitudes, query, point) * (own * point_envelope(amplitudes, point));
      const Doubles s = load(sums.data + row * sums.stride + point);
      double* sum = out.data + row * out.stride + point;
      store(sum, load(sum) + size * Formula::template value<double>(s));
    }
  }
}

template <class Formula>
[[gnu::flatten]] void weigh(View<const double> queries, Index first, const Amplitudes& given,
                            View<const double> sums, View<const double> weights,
                            View<double> products, View<double> slopes, double* by_envelope) {
  const Amplitudes amplitudes = given;
  for (Index row = 0; row < sums.rows; ++row) {
    const double* query = queries.data + row * queries.stride;
    const double own = query_envelope(amplitudes, query);
    Doubles by_own = {};
    for (Index point = 0; point < sums.cols; point += kLanes<double>) {
      const Doubles s = load(sums.data + row * sums.stride + point);
      const Doubles value = Formula::template value<double>(s);
      const Doubles amplitude = amplitude_at(amplitudes, query, point);
      const Doubles other = point_envelope(amplitudes, point);
      const Doubles bare = load(weights.data + row * weights.stride + point);
      const Doubles weight = bare * (own * other);
      store(products.data + row * products.stride + point, weight * value);
      store(slopes.data + row * slopes.stride + point,
            weight * amplitude * slope(Formula{}, s, value));
      if (amplitudes.envelopes == nullptr) continue;
      const Doubles part = bare * amplitude * value;
      by_own += part * other;
      store(by_envelope + point, load(by_envelope + point) + part * own);
    }
    if (amplitudes.envelopes != nullptr) by_envelope[first + row] += lane_sum<double>(by_own);
  }
}

// Adds `weight` times the derivatives of one coordinate's part of s, over its power, to the sums of
// both sides. They are taken as 0 at a tie.
template <int Power>
void add_pair(Doubles weight, double here, Doubles there, Doubles& by_here, Doubles& by_there) {
  if constexpr (Power == kProduct) {
    by_here += weight * there;
    by_there += weight * here;
  } else {
    const Doubles part =
        Power == 2 ? weight * (here - there)
                   : (here > there ? weight : Doubles{}) - (here < there ? weight : Doubles{});
    by_here += part;
    by_there -= part;
  }
}

template <int Power, int Queries>
void add_gradient_strip(View<const double> features, Index first, View<const double> slopes,
                        View<double> out) {
  constexpr double kFactor = Power == 2 ? 2 : 1;
  for (Index feature = 0; feature < features.rows; ++feature) {
    const double* values = features.data + feature * features.stride;
    double* gradient = out.data + feature * out.stride;
    double here[Queries];
    for (int q = 0; q < Queries; ++q) here[q] = values[first + q];
    Doubles by_here[Queries] = {};
    for (Index point = 0; point < slopes.cols; point += kLanes<double>) {
      const Doubles there = load(values + point);
      Doubles by_there = {};
#pragma GCC unroll 4
      for (int q = 0; q < Queries; ++q) {
        add_pair<Power>(load(slopes.data + q * slopes.stride + point), here[q], there, by_here[q],
                        by_there);
      }
      store(gradient + point, load(gradient + point) + kFactor * by_there);
    }
#pragma GCC unroll 4
    for (int q = 0; q < Queries; ++q) gradient[first + q] += kFactor * lane_sum<double>(by_here[q]);
  }
}

template <int Power>
[[gnu::flatten]] void add_gradient(View<const double> features, Index first,
                                   View<const double> slopes, View<double> out) {
  const auto from = [&](Index row) {
    return View<const double>{slopes.data + row * slopes.stride, slopes.rows - row, slopes.cols,
                              slopes.stride};
  };
  Index row = 0;
  for (; row + 4 <= slopes.rows; row += 4)
    add_gradient_strip<Power, 4>(features, first + row, from(row), out);
  for (; row < slopes.rows; ++row)
    add_gradient_strip<Power, 1>(features, first + row, from(row), out);
}

template <class Formula>
double kernel_diagonal(const double* point, Index count) {
  if constexpr (Formula::kPower != kProduct) return 1;
  Doubles sums = {};
  Index i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>)
    sums += load(point + i) * load(point + i);
  double sum = lane_sum<double>(sums);
  for (; i < count; ++i) sum += point[i] * point[i];
  return sum;
}

template <class Formula>
constexpr TermLoops kTermLoops = {
    Formula::kName, distance_rows<Formula::kPower>, add_values<Formula>,
    weigh<Formula>, add_gradient<Formula::kPower>,  kernel_diagonal<Formula>};

inline double matching_sum(const double* row, const double* labels, double own, Index size) {
  Doubles sum = {};
  for (Index i = 0; i < size; i += kLanes<double>) {
    const Doubles values = load(row + i);
    sum += labels == nullptr ? values : (load(labels + i) == own ? values : Doubles{});
  }
  return lane_sum<double>(sum);
}

}  // namespace
}  // namespace kertile
