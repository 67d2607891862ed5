#include "solvers/low_rank_factor.hpp"

#include <atomic>
#include <cmath>

#include "solvers/costs.hpp"
#include "support/blas.hpp"
#include "support/inverse.hpp"

namespace kertile {
namespace {

Vector root_weights(const Vector& rho_shape) {
  Vector roots(rho_shape.size());
  for (Index i = 0; i < length(roots); ++i) roots[i] = 1 / std::sqrt(rho_shape[i]);
  return roots;
}

// out += sign × rows rowsᵀ, in the lower triangle from row `from` on, where out[0] is that row.
void add_square(double sign, View<const double> rows, Index from, View<double> out, Team& team) {
  const Index count = blocks_of(out.rows, kTaskRows);
  team.run(count, [&](Index task) {
    const Index first = (count - 1 - task) * kTaskRows;
    const Index height = std::min(kTaskRows, out.rows - first);
    const Index reach = from + first + height;
    Blas<double>::gemm(sign, rows.slice(from + first, height), Form::kPlain, rows.slice(0, reach),
                       Form::kTransposed, 1, out.block(first, 0, height, reach));
  });
}

}  // namespace

LowRankFactor::LowRankFactor(const FactorInputs& inputs)
    : inputs_(inputs), cholesky_(inputs.gram, root_weights(inputs.rho_shape), inputs.team) {}

void LowRankFactor::reset() {
  cholesky_.reset();
  squared_rank_ = 0;
}

void LowRankFactor::release() {
  cholesky_.release();
  squared_rank_ = 0;
  squares_.clear();
  inverses_.clear();
}

void LowRankFactor::extend_squares() {
  const View<const double> rows = cholesky_.rows();
  const Index from = squared_rank_;
  const Index added = rank() - from;
  if (added == 0) return;
  Matrix<double> whole(added, rank());
  add_square(1, rows, from, whole.view(), inputs_.team);
  squares_.resize(inputs_.folds.size());
  inputs_.team.run_large(length(squares_), [&](Index fold) {
    Matrix<double> square;
    square.reshape(rank(), rank());
    copy(squares_[fold].view().block(0, 0, from, from), square.view());
    copy(whole.view(), square.view().slice(from, added));
    const Indices& held_out = inputs_.folds[fold].held_out;
    Matrix<double> part;
    for (Index first = 0; first < length(held_out); first += 256) {
      part.reshape(rank(), std::min<Index>(256, length(held_out) - first));
      for (Index k = 0; k < rank(); ++k) {
        for (Index i = 0; i < part.cols(); ++i) part[k][i] = rows[k][held_out[first + i]];
      }
      add_square(-1, part.view(), from, square.view().slice(from, added), inputs_.team);
    }
    squares_[fold] = std::move(square);
  });
  squared_rank_ = rank();
}

bool LowRankFactor::build(double rho) {
  extend_squares();
  rho_ = rho;
  inverses_.resize(squares_.size());
  std::atomic<bool> definite = true;
  inputs_.team.run_large(length(inverses_), [&](Index fold) {
    Matrix<double>& inverse = inverses_[fold];
    inverse.reshape(rank(), rank());
    for (Index k = 0; k < rank(); ++k) {
      std::copy_n(squares_[fold][k], k + 1, inverse[k]);
      std::fill(inverse[k] + k + 1, inverse[k] + rank(), 0.0);
      inverse[k][k] += rho;
    }
    if (!invert_spd(inverse.view(), inputs_.team)) definite = false;
  });
  return definite;
}

void LowRankFactor::solve(const std::vector<FoldColumns>& groups, View<double> defects,
                          View<double> steps) {
  Team& team = inputs_.team;
  const auto add_products = typed_loops<double>().add_products;
  const View<const double> rows = cholesky_.rows().slice(0, squared_rank_);
  const Vector& scale = cholesky_.scale();
  const Index columns = defects.rows;
  projected_ = Matrix<double>(columns, rows.rows);
  solved_ = Matrix<double>(columns, rows.rows);
  team.run(columns, [&](Index c) {
    for (Index i = 0; i < defects.cols; ++i) defects[c][i] *= scale[i];
  });
  team.run_blocks(rows.rows, 24, [&](Index first, Index count) {
    add_products(rows.slice(first, count), nullptr, defects,
                 projected_.view().block(0, first, columns, count));
  });
  team.run(length(groups), [&](Index g) {
    const auto [fold, first, count] = groups[g];
    add_products(inverses_[fold].view(), nullptr, projected_.view().slice(first, count),
                 solved_.view().slice(first, count));
  });
  team.run_blocks(defects.cols, 192, [&](Index first, Index count) {
    Blas<double>::gemm(-1 / rho_, solved_.view(), Form::kPlain,
                       rows.block(0, first, rows.rows, count), Form::kPlain, 1 / rho_,
                       defects.block(0, first, columns, count));
    for (Index c = 0; c < columns; ++c) {
      for (Index i = first; i < first + count; ++i) steps[c][i] = defects[c][i] * scale[i];
    }
  });
  clear_held_out(inputs_.folds, groups, steps);
}

// L may be copied as it grows, with room to spare.
double LowRankFactor::needed_bytes(double rank) const {
  const auto n = static_cast<double>(inputs_.gram.size());
  return sizeof(double) * rank * (2.5 * n + (2.0 * length(inputs_.folds) + 2) * rank);
}

double LowRankFactor::build_cost(double rank) const {
  const auto n = static_cast<double>(inputs_.gram.size());
  const auto known = static_cast<double>(squared_rank_);
  double rows = 2 * n;
  for (const Fold& fold : inputs_.folds) rows += static_cast<double>(fold.held_out.size());
  return 3 * rows * std::max(rank * rank - known * known, 0.0) +
         length(inputs_.folds) * costs::inverse(rank, sizeof(double));
}

double LowRankFactor::solve_cost(double rank, double columns) const {
  const auto n = static_cast<double>(inputs_.gram.size());
  const auto folds = static_cast<double>(inputs_.folds.size());
  return costs::product(2 * n * rank, columns, sizeof(double)) +
         costs::product(folds * rank * rank, columns / folds, sizeof(double));
}

}  // namespace kertile
