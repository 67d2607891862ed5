// Sequential minimal optimisation of the dual in solvers/problem.hpp.
//
// There is no equality constraint, so any two coefficients can move. Each step takes the one that
// gains most alone and the partner that gains most beside it, and solves for both exactly. Once
// most coefficients rest at a bound, steps run on a compact copy of the others. It stops when the
// duality gap, as seen at precision T, is a little below what is allowed.
#pragma once

#include "kernels/row_cache.hpp"
#include "solvers/problem.hpp"

namespace kertile {

struct SmoLimits {
  Index steps;
  double cost;           // In the operations of solvers/costs.hpp.
  double row_cost;       // The expected cost of computing a row that the cache lacks.
  double scratch_bytes;  // For the compact copy.
};

struct SmoOutcome {
  double cost = 0;
  Index rows_read = 0;
  bool finished = false;  // It stopped of its own accord, and not at a limit.
};

// Improves `problem.dual`, whose fitted values must be current. The caller certifies the result.
template <class T>
SmoOutcome run_smo(Problem& problem, RowCache<T>& cache, const Accuracy& accuracy,
                   const SmoLimits& limits, Team& team);

}  // namespace kertile
