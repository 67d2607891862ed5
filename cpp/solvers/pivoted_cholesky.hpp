// A partial Cholesky factor L of the kernel matrix, with row and column i scaled by scale[i]. What
// LᵀL leaves out is positive semidefinite, so its trace bounds its norm.
#pragma once

#include "kernels/gram.hpp"

namespace kertile {

class PivotedCholesky {
 public:
  PivotedCholesky(const Gram& gram, Vector scale, Team& team);

  // Starts again, for the kernel's current width.
  void reset();
  void release();

  // Adds pivots until the trace that is left is at most `goal` times their number: the norm of what
  // is left goes roughly as that ratio. Gives up, and returns false, as soon as the decay so far
  // shows that `most` pivots will not do.
  bool grow(double goal, Index most);
  // Adds pivots up to this number, or until nothing is left.
  void grow_to(Index rank);

  Index rank() const { return rank_; }
  const Vector& scale() const { return scale_; }
  // One row for each pivot.
  View<const double> rows() const { return rows_.view().slice(0, rank_); }

 private:
  Indices draw_candidates() const;
  void reserve(Index count);
  void add_block(Index most);
  void add_pivots(Index most);

  const Gram& gram_;
  Vector scale_;
  Team& team_;
  Matrix<double> rows_;
  Vector diagonal_;
  Index rank_ = 0;
  double remainder_ = 0;
  double decay_ = 0;  // Of the remainder's logarithm, for each recent pivot.
};

}  // namespace kertile
