// With a wide kernel the sweep's model is good long before its dual point is: nearly all of the
// gap is ½ (a - z)ᵀK(a - z), from a few leading directions of K. With K ≈ LᵀL in those directions,
// one proximal step on the dual removes it,
//
//     z(w) = proximal(ρ z + residual + Lᵀw),   where   w = L (a - z(w)),
//
// and a few semismooth Newton steps find w. That saves more than half of the sweep's iterations.
#pragma once

#include "solvers/problem.hpp"

namespace kertile {

// Sets `problem.dual` to the best point found from `state.dual`, and returns an estimate of its
// gap. It stops as soon as that is at most `goal`. Both are on the scale of `problem.gap`.
double repair_dual(Problem& problem, const SweepState& state, View<const double> leading,
                   double goal, Team& team);

// Repeats that step with falling ρ, given a factor that leaves out almost nothing of K. It is slow,
// but finishes degenerate problems on which the sweep and SMO both crawl, such as those in which
// most residuals are zero. The caller certifies the result.
void polish_dual(Problem& problem, double rho, const Vector& rho_shape, View<const double> factor,
                 const Accuracy& accuracy, Team& team);

}  // namespace kertile
