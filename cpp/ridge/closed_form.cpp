#include "ridge/closed_form.hpp"

#include <map>
#include <numeric>
#include <stdexcept>

#include "support/blas.hpp"
#include "support/inverse.hpp"

namespace kertile {
namespace {

// In this file, `root` is the upper triangular U for which U Uᵀ = C⁻¹.

void solve(View<const double> root, const double* targets, double* coef, double* precision) {
  const Index n = root.rows;
  Vector whitened(n);
  for (Index i = 0; i < n; ++i) {
    typed_loops<double>().add_row(&whitened[i], targets[i], root[i] + i, n - i);
  }
  for (Index i = 0; i < n; ++i) {
    coef[i] = std::transform_reduce(root[i] + i, root[i] + n, &whitened[i], 0.0);
    precision[i] = std::transform_reduce(root[i] + i, root[i] + n, root[i] + i, 0.0);
  }
}

// The rows of `fold` are in rising order.
void hold_out(View<const double> root, const double* coef, const Indices& fold, double* residual,
              Team& team) {
  const Index size = length(fold);
  Matrix<double> rows;
  rows.reshape(size, root.cols);
  for (Index i = 0; i < size; ++i) std::copy_n(root[fold[i]], root.cols, rows[i]);
  Matrix<double> block(size, size);
  team.run_blocks(size, 96, [&](Index first, Index count) {
    const View<double> part = rows.view().block(0, fold[first], size, root.cols - fold[first]);
    Blas<double>::gemm(1, part.slice(first, count), Form::kPlain, part.slice(0, first + count),
                       Form::kTransposed, 0, block.view().block(first, 0, count, first + count));
  });
  if (!invert_spd(block.view(), team)) throw std::domain_error("a fold cannot be held out");
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) residual[fold[i]] += block[i][j] * coef[fold[j]];
  }
}

Vector probe(View<const double> root, View<const double> probes, Team& team) {
  Vector explained(probes.cols);
  if (probes.cols == 0) return explained;
  Matrix<double> whitened(probes.rows, probes.cols);
  team.run_blocks(probes.rows, 256, [&](Index first, Index count) {
    Blas<double>::gemm(1, root.block(0, first, first + count, count), Form::kTransposed,
                       probes.slice(0, first + count), Form::kPlain, 0,
                       whitened.view().slice(first, count));
  });
  for (Index i = 0; i < probes.rows; ++i) {
    for (Index j = 0; j < probes.cols; ++j) explained[j] += whitened[i][j] * whitened[i][j];
  }
  return explained;
}

}  // namespace

RidgeFit fit_ridge(const Observations& rows, const std::vector<Term>& terms, const Indices& bounds,
                   const Indices& folds, View<const double> probes, Team& team) {
  const Index total = length(folds);
  RidgeFit fit{Vector(total), Vector(total), Vector(total), Vector(probes.cols)};
  std::vector<Vector> explained(bounds.size() - 1);
  team.run(length(explained), [&](Index block) {
    const Index first = bounds[block];
    const Index n = bounds[block + 1] - first;
    const Covariance covariance(rows.points.slice(first, n), terms);
    Matrix<double> root = covariance.with_noise(rows.noise + first, team);
    if (!invert_to_root(root.view(), team)) throw std::domain_error(kNotDefinite);
    solve(root.view(), rows.targets + first, &fit.coef[first], &fit.precision[first]);
    std::map<Index, Indices> members;
    for (Index i = 0; i < n; ++i) members[folds[first + i]].push_back(i);
    for (const auto& [number, fold] : members) {
      if (length(fold) == 1) {
        const Index row = first + fold[0];
        fit.residual[row] = fit.coef[row] / fit.precision[row];
      } else {
        hold_out(root.view(), &fit.coef[first], fold, &fit.residual[first], team);
      }
    }
    explained[block] = probe(root.view(), probes.slice(first, n), team);
  });
  for (const Vector& part : explained) {
    typed_loops<double>().add_row(fit.explained.data(), 1, part.data(), probes.cols);
  }
  return fit;
}

}  // namespace kertile
