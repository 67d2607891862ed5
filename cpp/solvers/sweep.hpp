// The shared-factor sweep: over-relaxed ADMM on the dual in solvers/problem.hpp, for many problems
// at once. With R = ρ diag(rho_shape) and the multiplier m, which tends to the residual:
//
//     a ← (K + R)⁻¹ (y + R z - m);   v ← R (z + 1.7 (a - z)) + m;   z ← proximal(v);   m ← v - R z
//
// Every level and fold is one column of the same matrix product. Each iteration solves for the
// change in a from the defect of the first equation, so a factor of single precision or low rank
// only slows convergence, and never limits it. `a` is the model and `z` bounds the dual; a problem
// is done when their certified duality gap is within what is allowed.
#pragma once

#include "solvers/certifier.hpp"
#include "solvers/shared_factor.hpp"

namespace kertile {

// The ρ at which a problem converges soonest: the scale of its residuals over that of its
// coefficients. Within a factor of three it hardly matters.
double preferred_rho(const Problem& problem, const Vector& rho_shape);

struct SweepSetting {
  const Certifier& certifier;
  const std::vector<Fold>& folds;
  const Vector& rho_shape;
  View<const double> leading;  // K ≈ leadingᵀ leading in its strongest directions.
  Factor& factor;
  double rho;
  Index iterations;  // At most, for each problem.
};

// Leaves every problem certified. Returns false if it stopped because the factor is too rough.
bool run_sweep(const Batch& batch, const SweepSetting& setting, const Accuracy& accuracy,
               Team& team);

}  // namespace kertile
