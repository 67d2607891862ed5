#include "ridge/likelihood.hpp"

#include <stdexcept>

#include "support/inverse.hpp"

namespace kertile {

Likelihood block_likelihood(const Observations& rows, const std::vector<Term>& terms,
                            const Indices& bounds, View<double> point_slopes, Team& team) {
  const Index count = length(bounds) - 1;
  Likelihood total{0, Vector(terms.size()), Vector(bounds.back()), Vector(bounds.back())};
  Vector values(count);
  std::vector<Vector> amplitude_slopes(count);
  team.run(count, [&](Index block) {
    const Index first = bounds[block];
    const Index n = bounds[block + 1] - first;
    const Covariance covariance(rows.points.slice(first, n), terms);
    Covariance::Sums sums(covariance);
    Matrix<double> matrix = covariance.with_noise(rows.noise + first, team, &sums);
    const auto log_determinant = invert_spd(matrix.view(), team);
    if (!log_determinant) throw std::domain_error(kNotDefinite);
    const double* targets = rows.targets + first;
    double* coef = &total.coef[first];
    for (Index i = 0; i < n; ++i) typed_loops<double>().add_row(coef, targets[i], matrix[i], n);
    values[block] = *log_determinant / 2;
    for (Index i = 0; i < n; ++i) {
      values[block] += coef[i] * targets[i] / 2;
      total.precision[first + i] = matrix[i][i];
      typed_loops<double>().add_row(matrix[i], -coef[i], coef, i + 1);
    }
    amplitude_slopes[block] =
        covariance.differentiate(matrix.view(), sums, point_slopes.slice(first, n));
  });
  for (Index block = 0; block < count; ++block) {
    total.value += values[block];
    typed_loops<double>().add_row(total.amplitude_slopes.data(), 1, amplitude_slopes[block].data(),
                                  length(terms));
  }
  return total;
}

}  // namespace kertile
