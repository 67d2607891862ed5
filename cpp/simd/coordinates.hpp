// The loops of coordinate ascent. Gains only rank the candidates; steps are exact.
#pragma once

#include "simd/loops.hpp"
#include "simd/vector.hpp"

namespace kertile {
namespace {

// Each pass reads one kernel row for the first time, most likely from main memory.
template <class T>
constexpr Index kAhead = 2048 / sizeof(T);

// The index of the largest of gain_at(0), gain_at(kLanes)... with the first winning a tie.
template <class T, class GainAt>
Choice best_of(Index size, const GainAt& gain_at) {
  using Positions = decltype(Vec<T>{} > Vec<T>{});
  using Position = decltype(+Positions{}[0]);
  Positions positions;
  for (int lane = 0; lane < kLanes<T>; ++lane) positions[lane] = lane;
  Positions where = {};
  Vec<T> best = {};
  for (Index i = 0; i < size; i += kLanes<T>) {
    const Vec<T> gain = gain_at(i);
    where = gain > best ? positions : where;
    best = greatest(gain, best);
    positions += static_cast<Position>(kLanes<T>);
  }
  const T top = reduce<T>(best, [](auto a, auto b) { return greatest(a, b); });
  const Positions winners = best == top ? where : positions;  // Past the end, so never least.
  return {reduce<Position>(winners, [](auto a, auto b) { return least(a, b); }), top};
}

// Twice the gain of the best step within the box, on a parabola of the given curvature.
template <class T>
Vec<T> gain_of(const Coordinates<T>& set, Index i, Vec<T> gradient, Vec<T> curvature) {
  if (set.friction != nullptr) {
    const Vec<T> friction = load(set.friction + i);
    gradient -= least(greatest(gradient, -friction), friction);
  }
  const Vec<T> step =
      least(greatest(gradient / curvature, load(set.room_down + i)), load(set.room_up + i));
  return step * (gradient + gradient - curvature * step);
}

template <class T>
[[gnu::flatten]] Choice descend(Coordinates<T> set, const T* first, T first_step, const T* second,
                                T second_step) {
  return best_of<T>(set.size, [=](Index i) {
    __builtin_prefetch(second + i + kAhead<T>);
    const Vec<T> gradient =
        load(set.gradient + i) - first_step * load(first + i) - second_step * load(second + i);
    store(set.gradient + i, gradient);
    return gain_of(set, i, gradient, broadcast(T{1}));
  });
}

template <class T>
[[gnu::flatten]] Choice find_partner(Coordinates<T> set, const T* row, T step, T coupling) {
  const Vec<T> flattest = broadcast<T>(sizeof(T) == sizeof(float) ? 1e-6 : 1e-12);
  return best_of<T>(set.size, [=](Index i) {
    __builtin_prefetch(row + i + kAhead<T>);
    const Vec<T> kernel = load(row + i);
    return gain_of(set, i, load(set.gradient + i) - step * kernel,
                   greatest(T{1} - coupling * kernel * kernel, flattest));
  });
}

template <class T>
[[gnu::flatten]] double ascend_block(const Terms& problem, View<const T> block, Index first,
                                     T* fitted, double* dual) {
  const Terms terms = problem;
  double gap = 0;
  for (Index i = 0; i < block.rows; ++i) {
    const Index row = first + i;
    const double cost = terms.scale * terms.share[row];
    if (cost == 0) continue;
    const double residual = terms.target[row] - fitted[i];
    const double next = proximal(terms.loss, cost, 1, dual[row] + residual);
    const auto change = static_cast<T>(next - dual[row]);
    gap += row_gap(terms.loss, cost, residual, dual[row]);
    dual[row] = next;
    if (change == 0) continue;
    for (Index j = i / kLanes<T> * kLanes<T>; j < block.cols; j += kLanes<T>) {
      store(fitted + j, load(fitted + j) + change * load(block.data + i * block.stride + j));
    }
  }
  return gap;
}

}  // namespace
}  // namespace kertile
