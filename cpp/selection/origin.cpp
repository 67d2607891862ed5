#include "selection/origin.hpp"

#include <cmath>
#include <numeric>

#include "losses/sample.hpp"

namespace kertile {
namespace {

// The width at which -log k, between a point and the mean point, is 1 on average.
double typical_width(const Task& task, const Vector& share) {
  const View<const double> points = task.points;
  Matrix<double> centre(1, points.cols);
  double extent = 0;
  for (Index i = 0; i < points.rows; ++i) {
    for (Index j = 0; j < points.cols; ++j) {
      centre[0][j] += share[i] * (points[i][j] - points[0][j]);
      extent = std::max(extent, std::abs(points[i][j] - points[0][j]));
    }
  }
  if (extent < 1e-130) return 1;
  for (Index j = 0; j < points.cols; ++j) centre[0][j] += points[0][j];
  Gram gram(points, task.kernel);
  Matrix<double> values(1, points.rows);
  double low = 1e-8 * extent;
  double high = 4 * extent * static_cast<double>(points.cols);
  while (high > (1 + 1e-10) * low) {
    gram.set_width(std::sqrt(low * high));
    gram.evaluate<double>(centre.view(), 0, values.view());
    double mean = 0;
    for (Index i = 0; i < points.rows; ++i) mean -= share[i] * std::log(values[0][i] + 1e-20);
    (mean > 1 ? low : high) = gram.width();
  }
  return high;
}

Index distinct_rows(const Task& task) {
  const auto precedes = [&](Index a, Index b) {
    if (task.targets[a] != task.targets[b]) return task.targets[a] < task.targets[b];
    const View<const double> points = task.points;
    return std::lexicographical_compare(points[a], points[a + 1], points[b], points[b + 1]);
  };
  Indices rows = all_rows(task);
  std::sort(rows.begin(), rows.end(), precedes);
  const auto same = [&](Index a, Index b) { return !precedes(a, b); };
  return std::unique(rows.begin(), rows.end(), same) - rows.begin();
}

}  // namespace

GridPoint lattice_origin(const Task& task) {
  const Fold whole(task.weights, all_rows(task));
  const double spread = robust_spread(task.targets, whole.share).distance;
  const double residual = spread > 1e-100 ? spread : 1;
  Loss loss = task.losses.front();
  loss.tube = 0;
  // At this λ, one row alone can just move the fit by a large residual.
  const double force = 0.5 * (steepness(loss, residual) + steepness(loss, -residual));
  return {0.5 * force / (residual * static_cast<double>(distinct_rows(task))),
          typical_width(task, whole.share)};
}

}  // namespace kertile
