// For wide kernels, where K ≈ LᵀL with few rows in L. By the Woodbury identity each fold then needs
// only the inverse of the small matrix  ρI + L Lᵀ,  summed over its training rows. What L leaves
// out is kept well below ρ, and the sweep's exact residuals correct for it.
#pragma once

#include "solvers/factor.hpp"
#include "solvers/pivoted_cholesky.hpp"

namespace kertile {

class LowRankFactor final : public Factor {
 public:
  explicit LowRankFactor(const FactorInputs& inputs);

  // Starts again, for the kernel's current width.
  void reset();
  void release();
  // Whether at most `most` pivots leave out a trace of no more than `goal` for each.
  // Call before `build`.
  bool reach(double goal, Index most) { return cholesky_.grow(goal, most); }
  bool build(double rho) override;
  void solve(const std::vector<FoldColumns>& groups, View<double> defects,
             View<double> steps) override;

  Index rank() const { return cholesky_.rank(); }
  double bytes() const { return needed_bytes(static_cast<double>(rank())); }
  double needed_bytes(double rank) const;
  double build_cost(double rank) const;
  double solve_cost(double rank, double columns) const;

 private:
  void extend_squares();

  const FactorInputs& inputs_;
  PivotedCholesky cholesky_;
  double rho_ = 0;
  Index squared_rank_ = 0;
  std::vector<Matrix<double>> squares_;  // L Lᵀ over each fold's training rows.
  std::vector<Matrix<double>> inverses_;
  Matrix<double> projected_;
  Matrix<double> solved_;
};

}  // namespace kertile
