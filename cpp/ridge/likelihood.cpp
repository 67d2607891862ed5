#include "ridge/likelihood.hpp"

#include <cmath>
#include <stdexcept>

#include "support/blas.hpp"
#include "support/inverse.hpp"

namespace kertile {
namespace {

Vector multiply(View<const double> symmetric, const double* values) {
  Vector product(symmetric.rows);
  for (Index i = 0; i < symmetric.rows; ++i) {
    typed_loops<double>().add_row(product.data(), values[i], symmetric[i], symmetric.rows);
  }
  return product;
}

// Returns the held-out rows' part of the value. Adds C⁻¹ D C⁻¹ to the lower triangle of `inverse`,
// and puts g in `pull`.
double hold_out(View<double> inverse, const Vector& coef, const double* emphasis, Vector& pull) {
  constexpr Index kPanel = 64;  // Rows of one product, which wastes half of its diagonal block.
  const Index n = inverse.rows;
  double value = 0;
  Vector roots(n);
  for (Index i = 0; i < n; ++i) {
    const double residual = coef[i] / inverse[i][i];
    value += emphasis[i] * (residual * coef[i] - std::log(inverse[i][i])) / 2;
    pull[i] = emphasis[i] * residual;
    roots[i] = std::sqrt(emphasis[i] * (residual * residual + 1 / inverse[i][i]));
  }
  pull = multiply(inverse, pull.data());
  Matrix<double> scaled;
  scaled.reshape(n, n);
  for (Index i = 0; i < n; ++i) {
    std::transform(inverse[i], inverse[i] + n, roots.begin(), scaled[i], std::multiplies<>());
  }
  for (Index first = 0; first < n; first += kPanel) {
    const Index count = std::min(kPanel, n - first);
    Blas<double>::gemm(1, scaled.view().slice(first, count), Form::kPlain,
                       scaled.view().slice(0, first + count), Form::kTransposed, 1,
                       inverse.block(first, 0, count, first + count));
  }
  return value;
}

}  // namespace

Likelihood block_likelihood(const Observations& rows, const Vector& emphasis,
                            const std::vector<Term>& terms, const Indices& bounds,
                            View<double> point_slopes, Team& team) {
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
    const Vector coef = multiply(matrix.view(), rows.targets + first);
    Vector pull(n);
    values[block] = *log_determinant / 2;
    if (!emphasis.empty()) values[block] += hold_out(matrix.view(), coef, &emphasis[first], pull);
    for (Index i = 0; i < n; ++i) {
      values[block] += coef[i] * rows.targets[first + i] / 2;
      total.target_slopes[first + i] = coef[i] + pull[i];
      typed_loops<double>().add_row(matrix[i], -coef[i] - pull[i], coef.data(), i + 1);
      typed_loops<double>().add_row(matrix[i], -coef[i], pull.data(), i + 1);
      total.noise_slopes[first + i] = matrix[i][i] / 2;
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
