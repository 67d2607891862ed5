#pragma once

#include "solvers/problem.hpp"

namespace kertile {

// The rows in one task, where a factor shares its work among threads.
constexpr Index kTaskRows = 96;

// Consecutive columns of a batch that belong to one fold.
struct FoldColumns {
  Index fold;
  Index first;
  Index count;
};

inline void clear_held_out(const std::vector<Fold>& folds, const std::vector<FoldColumns>& groups,
                           View<double> steps) {
  for (const auto [fold, first, count] : groups) {
    for (Index c = first; c < first + count; ++c) {
      for (const Index row : folds[fold].held_out) steps[c][row] = 0;
    }
  }
}

// What the factors of one kernel matrix have in common.
struct FactorInputs {
  const Gram& gram;
  const std::vector<Fold>& folds;
  // Row i's entry of the diagonal is ρ × rho_shape[i]: the reciprocal of its relative weight.
  Vector rho_shape;
  Team& team;
};

// Solves (K + ρ diag(rho_shape)) step = defect on the training rows of any fold.
class Factor {
 public:
  virtual ~Factor() = default;
  // False if the matrix is not positive definite at the factor's precision.
  virtual bool build(double rho) = 0;
  // Each row of the views is one problem. Defects are zero outside its training rows, and so are
  // the steps. The defects are overwritten.
  virtual void solve(const std::vector<FoldColumns>& groups, View<double> defects,
                     View<double> steps) = 0;
};

}  // namespace kertile
