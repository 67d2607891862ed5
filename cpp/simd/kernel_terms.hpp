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
inline Doubles slope(Manhattan /*formula*/, Doubles /*s*/, Doubles value) { return -value; }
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

// Calls use(query, point, s, amplitude) for each vector of points.
template <class Use>
void for_amplitudes(View<const double> queries, Amplitudes amplitudes, View<const double> sums,
                    const Use& use) {
  for (Index query = 0; query < sums.rows; ++query) {
    const double* row = sums.data + query * sums.stride;
    const double* coordinates = queries.data + query * queries.stride;
    for (Index point = 0; point < sums.cols; point += kLanes<double>) {
      use(query, point, load(row + point), amplitude_at(amplitudes, coordinates, point));
    }
  }
}

template <class Formula>
[[gnu::flatten]] void add_values(View<const double> queries, const Amplitudes& amplitudes,
                                 View<const double> sums, View<double> out) {
  for_amplitudes(queries, amplitudes, sums,
                 [=](Index query, Index point, Doubles s, Doubles amplitude) {
                   double* sum = out.data + query * out.stride + point;
                   store(sum, load(sum) + amplitude * Formula::template value<double>(s));
                 });
}

template <class Formula>
[[gnu::flatten]] void weigh(View<const double> queries, const Amplitudes& amplitudes,
                            View<const double> sums, View<const double> weights,
                            View<double> products, View<double> slopes) {
  for_amplitudes(queries, amplitudes, sums,
                 [=](Index query, Index point, Doubles s, Doubles amplitude) {
                   const Doubles weight = load(weights.data + query * weights.stride + point);
                   const Doubles value = Formula::template value<double>(s);
                   store(products.data + query * products.stride + point, weight * value);
                   store(slopes.data + query * slopes.stride + point,
                         weight * amplitude * slope(Formula{}, s, value));
                 });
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
