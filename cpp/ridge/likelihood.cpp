#include "ridge/likelihood.hpp"

namespace kertile {
namespace {

double sum_within_groups(const Matrix<double>& matrix, const Index* groups) {
  double sum = 0;
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.rows(); ++j) {
      if (groups[i] == groups[j]) sum += matrix[i][j];
    }
  }
  return sum;
}

Likelihood one_block(const Observations& rows, Mixture mixture, View<double> point_slopes,
                     Team& team) {
  auto [matrix, coef, log_determinant] = condition(rows, mixture, team);
  const Index n = length(coef);
  Likelihood found{log_determinant / 2, {}, coef, Vector(n)};
  for (Index i = 0; i < n; ++i) {
    found.value += coef[i] * rows.targets[i] / 2;
    found.precision[i] = matrix[i][i];
    typed_loops<double>().add_row(matrix[i], -coef[i], coef.data(), n);
  }
  // `matrix` is twice the derivative, which halved amplitudes make up for.
  const Covariance halved(rows.points,
                          {{mixture.smooth / 2, mixture.rough / 2, 0}, mixture.rounded});
  const Amplitudes sums = halved.differentiate(matrix.view(), point_slopes);
  const double group_sum = mixture.group == 0 ? 0 : sum_within_groups(matrix, rows.groups);
  found.amplitude_slopes = {sums.smooth / 2, sums.rough / 2, group_sum / 2};
  return found;
}

}  // namespace

Likelihood block_likelihood(const Observations& rows, Mixture mixture, const Indices& bounds,
                            View<double> point_slopes, Team& team) {
  std::vector<Likelihood> blocks(bounds.size() - 1);
  team.run(length(blocks), [&](Index block) {
    const Index first = bounds[block];
    const Index count = bounds[block + 1] - first;
    blocks[block] =
        one_block(rows.slice(first, count), mixture, point_slopes.slice(first, count), team);
  });
  Likelihood total;
  for (const Likelihood& block : blocks) {
    total.value += block.value;
    total.amplitude_slopes.smooth += block.amplitude_slopes.smooth;
    total.amplitude_slopes.rough += block.amplitude_slopes.rough;
    total.amplitude_slopes.group += block.amplitude_slopes.group;
    total.coef.insert(total.coef.end(), block.coef.begin(), block.coef.end());
    total.precision.insert(total.precision.end(), block.precision.begin(), block.precision.end());
  }
  return total;
}

}  // namespace kertile
