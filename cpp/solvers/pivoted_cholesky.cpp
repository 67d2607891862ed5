// Pivots come in blocks, so that the work is matrix products. Candidates are drawn in proportion
// to the remaining diagonal, and those that nearly repeat the others are dropped.
#include "solvers/pivoted_cholesky.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "support/blas.hpp"

namespace kertile {
namespace {

constexpr Index kTaskPoints = 256;

// Greedy elimination on a small symmetric matrix, which it destroys. Returns the pivots, as far as
// they are large enough to be stable, and the inverse of their Cholesky factor in `root`.
Indices eliminate(Matrix<double>& block, Index most, Matrix<double>& root) {
  const Index size = block.rows();
  Matrix<double> original(size, size);
  copy(block.view(), original.view());
  Indices pivots;
  double floor = 1e-14;
  while (length(pivots) < most) {
    Index pivot = 0;
    for (Index i = 1; i < size; ++i) pivot = block[i][i] > block[pivot][pivot] ? i : pivot;
    const Vector row(block[pivot], block[pivot] + size);
    if (row[pivot] <= floor) break;
    floor = std::max(floor, 1e-3 * row[pivot]);
    pivots.push_back(pivot);
    for (Index i = 0; i < size; ++i) {
      typed_loops<double>().add_row(block[i], -row[i] / row[pivot], row.data(), size);
    }
  }
  root.reshape(length(pivots), length(pivots));
  for (Index i = 0; i < length(pivots); ++i) {
    for (Index j = 0; j <= i; ++j) root[i][j] = original[pivots[i]][pivots[j]];
  }
  return !pivots.empty() && Blas<double>::inverse_cholesky(root.view()) ? pivots : Indices();
}

Matrix<double> gather_rows(View<const double> source, const Indices& rows) {
  Matrix<double> gathered;
  gathered.reshape(length(rows), source.cols);
  for (Index i = 0; i < length(rows); ++i) std::copy_n(source[rows[i]], source.cols, gathered[i]);
  return gathered;
}

}  // namespace

PivotedCholesky::PivotedCholesky(const Gram& gram, Vector scale, Team& team)
    : gram_(gram), scale_(std::move(scale)), team_(team), diagonal_(scale_.size()) {
  reset();
}

void PivotedCholesky::reset() {
  rank_ = 0;
  decay_ = HUGE_VAL;
  for (Index i = 0; i < length(scale_); ++i) diagonal_[i] = scale_[i] * scale_[i];
  remainder_ = std::accumulate(diagonal_.begin(), diagonal_.end(), 0.0);
}

void PivotedCholesky::release() {
  rows_ = {};
  reset();
}

bool PivotedCholesky::grow(double goal, Index most) {
  while (remainder_ > goal * static_cast<double>(rank_)) {
    if (rank_ >= most) return false;
    // The decay only slows down, so this is an optimistic view of what `most` pivots would leave.
    const double hope = remainder_ * std::exp(-decay_ * static_cast<double>(most - rank_));
    if (hope > goal * static_cast<double>(most)) return false;
    add_block(most - rank_);
  }
  return rank_ > 0 && rank_ <= most;
}

void PivotedCholesky::grow_to(Index rank) {
  while (rank_ < rank && remainder_ > 0) add_block(rank - rank_);
}

void PivotedCholesky::add_block(Index most) {
  const double before = remainder_;
  const Index rank = rank_;
  add_pivots(most);
  if (rank_ == rank) {
    remainder_ = 0;  // Only rounding errors are left.
    return;
  }
  decay_ = std::log(before / remainder_) / static_cast<double>(rank_ - rank);
}

Indices PivotedCholesky::draw_candidates() const {
  Indices candidates;
  const double spacing = remainder_ / static_cast<double>(std::clamp<Index>(rank_ / 2, 48, 96));
  double until_next = 0.5 * spacing;
  for (Index i = 0; i < length(diagonal_); ++i) {
    until_next -= diagonal_[i];
    if (until_next >= 0) continue;
    candidates.push_back(i);
    until_next = spacing - std::fmod(-until_next, spacing);
  }
  return candidates;
}

void PivotedCholesky::reserve(Index count) {
  if (count <= rows_.rows()) return;
  Matrix<double> larger;
  larger.reshape(count + count / 2, gram_.size());
  copy(rows(), larger.view());
  rows_ = std::move(larger);
}

void PivotedCholesky::add_pivots(Index most) {
  using Gemm = Blas<double>;
  const Indices candidates = draw_candidates();
  const Index count = length(candidates);
  if (count == 0) return;
  Matrix<double> points = gather_rows(gram_.points(), candidates);
  Matrix<double> known(count, rank_);
  for (Index k = 0; k < rank_; ++k) {
    for (Index i = 0; i < count; ++i) known[i][k] = rows_[k][candidates[i]];
  }
  Matrix<double> block(count, count);
  Gram(points.view(), gram_).rows(0, block.view());
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < count; ++j) block[i][j] *= scale_[candidates[i]] * scale_[candidates[j]];
  }
  Gemm::gemm(-1, known.view(), Form::kPlain, known.view(), Form::kTransposed, 1, block.view());
  Matrix<double> root;
  const Indices chosen = eliminate(block, std::min(most, count), root);
  const Index added = length(chosen);
  if (added == 0) return;
  points = gather_rows(points.view(), chosen);
  known = gather_rows(known.view(), chosen);
  reserve(rank_ + added);
  team_.run_blocks(gram_.size(), kTaskPoints, [&](Index first, Index width) {
    Matrix<double> rest;
    rest.reshape(added, width);
    gram_.evaluate<double>(points.view(), first, rest.view());
    for (Index i = 0; i < added; ++i) {
      const double own = scale_[candidates[chosen[i]]];
      for (Index j = 0; j < width; ++j) rest[i][j] *= own * scale_[first + j];
    }
    Gemm::gemm(-1, known.view(), Form::kPlain, rows_.view().block(0, first, rank_, width),
               Form::kPlain, 1, rest.view());
    const View<double> fresh = rows_.view().block(rank_, first, added, width);
    Gemm::gemm(1, root.view(), Form::kPlain, rest.view(), Form::kPlain, 0, fresh);
    for (Index i = 0; i < added; ++i) {
      for (Index j = 0; j < width; ++j) diagonal_[first + j] -= fresh[i][j] * fresh[i][j];
    }
  });
  rank_ += added;
  for (double& entry : diagonal_) entry = std::max(entry, 0.0);
  remainder_ = std::accumulate(diagonal_.begin(), diagonal_.end(), 0.0);
}

}  // namespace kertile
