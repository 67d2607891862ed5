// Kernel values. Distances are summed from differences, in double precision, because the quicker
// |x|² + |y|² - 2<x, y> loses the digits of nearby points.
#pragma once

#include "simd/formulas.hpp"
#include "simd/loops.hpp"

namespace kertile {
namespace {

constexpr int kProduct = 0;  // In place of a power: the sum is of products, not of differences.

template <int Power>
Doubles distance_term(Doubles point, double query) {
  if constexpr (Power == kProduct) return point * query;
  const Doubles difference = point - query;
  return Power == 2 ? difference * difference : absolute(difference);
}

// Calls use(query, point, sums) with Σ |difference|^Power between a query and a vector of points.
template <int Power, int Queries, class Use>
void distance_strip(View<const double> queries, Index first, View<const double> features,
                    const Use& use) {
  constexpr int kVectors = 2;
  const double* query = queries.data + first * queries.stride;
  for (Index point = 0; point < features.cols; point += kVectors * kLanes<double>) {
    Doubles sums[Queries][kVectors] = {};
    for (Index feature = 0; feature < features.rows; ++feature) {
      const double* values = features.data + feature * features.stride + point;
      for (int q = 0; q < Queries; ++q) {
        for (int v = 0; v < kVectors; ++v) {
          sums[q][v] += distance_term<Power>(load(values + v * kLanes<double>),
                                             query[q * queries.stride + feature]);
        }
      }
    }
#pragma GCC unroll 4
    for (int q = 0; q < Queries; ++q) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) use(first + q, point + v * kLanes<double>, sums[q][v]);
    }
  }
}

template <int Power, class Use>
void for_distances(View<const double> queries, View<const double> features, const Use& use) {
  Index first = 0;
  for (; first + 4 <= queries.rows; first += 4) {
    distance_strip<Power, 4>(queries, first, features, use);
  }
  for (; first < queries.rows; ++first) distance_strip<Power, 1>(queries, first, features, use);
}

template <class T>
void clear_padding(View<T> out) {
  const Index end = (out.cols + kPadding - 1) / kPadding * kPadding;
  for (Index query = 0; query < out.rows; ++query) {
    for (Index point = out.cols; point < end; ++point) out.data[query * out.stride + point] = 0;
  }
}

// Returns a function that stores the kernel values of a vector of distances.
template <class Formula, class T>
auto value_writer(double width, View<T> out) {
  const double scale = Formula::kPower == 2 ? 1 / (width * width) : 1 / width;
  return [=](Index query, Index point, Doubles sums) {
    store_as(out.data + query * out.stride + point, Formula::template value<T>(sums * scale));
  };
}

template <class Formula, class T>
[[gnu::flatten]] void kernel_rows(View<const double> queries, View<const double> features,
                                  double width, View<T> out) {
  for_distances<Formula::kPower>(queries, features, value_writer<Formula>(width, out));
  clear_padding(out);
}

template <int Power>
[[gnu::flatten]] void distance_rows(View<const double> queries, View<const double> features,
                                    double /*width*/, View<double> out) {
  for_distances<Power>(queries, features, [=](Index query, Index point, Doubles sums) {
    store(out.data + query * out.stride + point, sums);
  });
}

template <class Formula, class T>
[[gnu::flatten]] void kernel_values(View<const double> distances, double width, View<T> out) {
  const auto write = value_writer<Formula>(width, out);
  for (Index query = 0; query < out.rows; ++query) {
    const double* sums = distances.data + query * distances.stride;
    const double* upcoming = query + 1 < out.rows ? sums + distances.stride : sums;
#pragma GCC unroll 4
    for (Index point = 0; point < out.cols; point += kLanes<double>) {
      __builtin_prefetch(upcoming + point, 0, 2);
      write(query, point, load(sums + point));
    }
  }
  clear_padding(out);
}

}  // namespace
}  // namespace kertile
