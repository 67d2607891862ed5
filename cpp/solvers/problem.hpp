// One training problem. With costs Cᵢ = shareᵢ / (2λ) and targets y less the intercept:
//
//     primal   minimise  ½ aᵀKa + Σ Cᵢ L(yᵢ - (Ka)ᵢ)
//     dual     maximise  zᵀy - ½ zᵀKz - Σ g(zᵢ)               (g is in losses/loss.hpp)
//
// Their difference, the duality gap, is  Σ row_gap + ½ (a - z)ᵀK(a - z).  Times 2λ, both are on
// the scale of  λ‖f‖² + mean loss.  Rows outside the fold have cost, target and coefficient zero.
#pragma once

#include <cmath>

#include "kernels/gram.hpp"

namespace kertile {

struct Fold {
  // `train` may name a row more than once, which multiplies its weight.
  Fold(const Vector& weights, const Indices& train);

  Vector share;      // Each row's weight, scaled to sum to 1 over the training rows.
  Indices held_out;  // All the other rows.
};

// A problem is solved once  gap ≤ tol × objective + atol.
struct Accuracy {
  double tol = 1e-3;
  double atol = 0;
  Index max_iter = 0;      // SMO steps plus sweep iterations; 0 leaves the limit to each solver.
  bool hasty = false;      // For candidates in a search: give up early on a hard problem.
  bool sparse = false;     // The model must be the dual point, which is zero inside a tube.
  bool candidate = false;  // It is only compared with others, and its model is not kept.
};

// What stays the same along a path. Nothing in it depends on the targets of held-out rows.
struct Objective {
  const Fold* fold;
  Loss loss;
  double intercept;
  double residual_cap;  // Larger residuals are wild, and count as no larger than this.
  Vector target = {};
  bool fits_single = true;  // The squares of the targets are in the range of single precision.

  // A target less the intercept. Under a loss of bounded slope, a row far beyond any fit pulls the
  // same wherever it is, so a fill value such as 1e37 is brought in to where sums keep their
  // digits.
  double centred(double value) const {
    const double reach = is_boxed(loss) && residual_cap > 0 ? 1e7 * residual_cap : HUGE_VAL;
    return std::clamp(value - intercept, -reach, reach);
  }
};

struct Problem {
  explicit Problem(const Objective& posed);

  // Starts from zero again, as another kernel needs, with the old fitted values as a guide.
  void restart();
  // Moves to another λ, keeping the solution as a warm start, and measures its gap there.
  void set_lam(double next);
  // Moves the coefficients that sat at the previous λ's bounds to the new ones. Scaling the free
  // ones too would be a poor start near interpolation.
  void follow_bounds();
  // The training rows whose coefficient is not at a bound.
  Index free_rows() const;

  Terms terms() const;
  // The gap that `accuracy` allows, on the scale of `gap`, for a capped objective on that of Terms.
  double allowed_gap(const Accuracy& accuracy, double capped_objective) const;
  double allowed_gap(const Accuracy& accuracy) const { return allowed_gap(accuracy, capped); }
  bool meets(const Accuracy& accuracy) const { return gap <= allowed_gap(accuracy); }
  Index iterations() const { return smo_steps + sweep_iterations; }

  const Objective* objective;
  double lam = 0;
  double previous_lam = 0;
  // The model and its values; the dual bound and its values. Solvers change the coefficients and
  // mark them, and a Certifier brings the rest up to date.
  Vector coef;
  Vector fitted;
  Vector dual;
  Vector dual_fitted;
  Vector guide;  // A guess at the fitted values, if there is a better one than `fitted`.
  bool coef_changed = false;
  bool dual_changed = false;

  double gap = 0;       // On the scale of  λ‖f‖² + mean loss.
  double rounding = 0;  // The gap that rounding errors in the fitted values alone would leave.
  double capped = 0;
  Index smo_steps = 0;
  Index sweep_iterations = 0;
  double rho_bias = 1;        // What the sweep has learnt about this problem's best ρ.
  int rounding_failures = 0;  // Times that SMO thought itself done, and was not.
};

using Batch = std::vector<Problem*>;

// Measures the gap from current fitted values, after taking the best of three as the model: itself,
// the dual coefficients, and zero, which is the exact answer when X says nothing about y.
void judge(Problem& problem, const Accuracy& accuracy);

inline Batch batch_of(std::vector<Problem>& problems) {
  Batch batch;
  for (Problem& problem : problems) batch.push_back(&problem);
  return batch;
}

template <class Keep>
Batch filter(const Batch& batch, const Keep& keep) {
  Batch kept;
  for (Problem* problem : batch) {
    if (keep(*problem)) kept.push_back(problem);
  }
  return kept;
}

}  // namespace kertile
