#include "ridge/covariance.hpp"

#include <stdexcept>

#include "support/inverse.hpp"

namespace kertile {

void Covariance::evaluate(View<const double> queries, View<double> out,
                          Matrix<double>& scratch) const {
  const View<double> part = scratch.view().block(0, 0, out.rows, out.cols);
  const auto add = [&](const Gram& gram, View<const double> half, double amplitude) {
    gram.evaluate(half, 0, part);
    for (Index i = 0; i < out.rows; ++i) {
      typed_loops<double>().add_row(out[i], amplitude, part[i], out.cols);
    }
  };
  for (Index i = 0; i < out.rows; ++i) std::fill_n(out[i], out.cols, 1.0);
  add(smooth_, smooth_half(queries), mixture_.smooth);
  add(rough_, rough_half(queries), mixture_.rough);
}

void Covariance::fill(View<const double> queries, View<double> out, Team& team) const {
  team.run_blocks(queries.rows, 32 * kStrip, [&](Index block, Index height) {
    Matrix<double> values(kStrip, size());
    Matrix<double> scratch(kStrip, size());
    for (Index first = block; first < block + height; first += kStrip) {
      const Index count = std::min(kStrip, queries.rows - first);
      evaluate(queries.slice(first, count), values.view().slice(0, count), scratch);
      copy(values.view().slice(0, count), out.slice(first, count));
    }
  });
}

Amplitudes Covariance::differentiate(View<const double> weights, View<double> out) const {
  Matrix<double> scratch(kStrip, size());
  const auto one = [&](const Gram& gram, KernelSlopes slopes, double amplitude, View<double> half) {
    double total = 0;
    for (Index first = 0; first < size(); first += kStrip) {
      const Index count = std::min(kStrip, size() - first);
      total += slopes(gram.points().slice(first, count), gram.features(),
                      weights.slice(first, count), scratch.view(), half.slice(first, count));
    }
    // Each point is on both sides of the kernel.
    for (Index i = 0; i < half.rows; ++i) {
      for (Index j = 0; j < half.cols; ++j) half[i][j] *= 2 * amplitude;
    }
    return total;
  };
  const KernelSlopes rough = mixture_.rounded ? loops().matern_slopes : loops().manhattan_slopes;
  return {one(smooth_, loops().matern_slopes, mixture_.smooth, smooth_half(out)),
          one(rough_, rough, mixture_.rough, rough_half(out)), 0};
}

Posterior condition(const Observations& rows, Mixture mixture, Team& team) {
  const Covariance covariance(rows.points, mixture);
  const Index n = covariance.size();
  Posterior found{{}, Vector(n), 0};
  Matrix<double>& matrix = found.inverse;
  matrix.reshape(n, n);
  team.run_blocks(n, 16 * Covariance::kStrip, [&](Index block, Index height) {
    Matrix<double> scratch(Covariance::kStrip, block + height);
    for (Index first = block; first < block + height; first += Covariance::kStrip) {
      const Index count = std::min(Covariance::kStrip, n - first);
      covariance.evaluate(rows.points.slice(first, count),
                          matrix.view().block(first, 0, count, first + count), scratch);
    }
    for (Index i = block; i < block + height; ++i) {
      matrix[i][i] += rows.noise[i];
      if (mixture.group == 0) continue;
      for (Index j = 0; j <= i; ++j) {
        if (rows.groups[i] == rows.groups[j]) matrix[i][j] += mixture.group;
      }
    }
  });
  const auto log_determinant = invert_spd(matrix.view(), team);
  if (!log_determinant) throw std::domain_error("the covariance is not positive definite");
  found.log_determinant = *log_determinant;
  for (Index i = 0; i < n; ++i) {
    typed_loops<double>().add_row(found.coef.data(), rows.targets[i], matrix[i], n);
  }
  return found;
}

}  // namespace kertile
