#include "selection/origin.hpp"

#include <cmath>
#include <numeric>

#include "losses/sample.hpp"

namespace kertile {
namespace {

// Each row's share, less the rows with a cell so remote that it would decide a mean by itself.
Vector tame_share(View<const double> points, const Vector& share) {
  constexpr double kRemote = 30;  // In robust distances; about 40 deviations of a normal column.
  Vector tame = share;
  Vector column(share.size());
  for (Index j = 0; j < points.cols; ++j) {
    for (Index i = 0; i < points.rows; ++i) column[i] = points[i][j];
    const Spread spread = robust_spread(column, share);
    for (Index i = 0; i < points.rows; ++i) {
      if (std::abs(column[i] - spread.median) > kRemote * spread.distance) tame[i] = 0;
    }
  }
  const double total = std::accumulate(tame.begin(), tame.end(), 0.0);
  if (total < 0.5) return share;
  for (double& weight : tame) weight /= total;
  return tame;
}

// The width at which -log k, between a point and the mean point, is 1 on average.
double typical_width(const Task& task, const Vector& share) {
  const View<const double> points = task.points;
  Matrix<double> centre(1, points.cols);
  const auto is_counted = [](double weight) { return weight > 0; };
  const double* anchor =
      points[std::find_if(share.begin(), share.end(), is_counted) - share.begin()];
  double extent = 0;
  for (Index i = 0; i < points.rows; ++i) {
    if (!is_counted(share[i])) continue;
    for (Index j = 0; j < points.cols; ++j) {
      centre[0][j] += share[i] * (points[i][j] - anchor[j]);
      extent = std::max(extent, std::abs(points[i][j] - anchor[j]));
    }
  }
  if (extent < 1e-130) return 1;
  for (Index j = 0; j < points.cols; ++j) centre[0][j] += anchor[j];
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

}  // namespace

GridPoint lattice_origin(const Task& task) {
  const Fold whole(task.weights, all_rows(task));
  const double spread = robust_spread(task.targets, whole.share).distance;
  const double residual = spread > 1e-100 ? spread : 1;
  Loss loss = task.losses.front();
  loss.tube = 0;
  // At this λ, one row alone can just move the fit by a large residual.
  const double force = 0.5 * (steepness(loss, residual) + steepness(loss, -residual));
  return {0.5 * force / (residual * static_cast<double>(distinct_weights(task).size())),
          typical_width(task, tame_share(task.points, whole.share))};
}

}  // namespace kertile
