// Passes over the rows of one problem, which the compiler vectorises from the loss's formulas.
#pragma once

#include "losses/loss.hpp"
#include "simd/loops.hpp"

namespace kertile {
namespace {

[[gnu::flatten]] inline Totals add_up(const Terms& problem, const double* coef,
                                      const double* fitted, const double* dual) {
  const Terms terms = problem;
  double row_gaps = 0;
  double objective = 0;
  double capped = 0;
#pragma omp simd reduction(+ : row_gaps, objective, capped)
  for (Index i = 0; i < terms.size; ++i) {
    const double cost = terms.scale * terms.share[i];
    const double residual = terms.target[i] - fitted[i];
    const double part = 0.5 * coef[i] * fitted[i] + cost * loss_value(terms.loss, residual);
    row_gaps += row_gap(terms.loss, cost, residual, dual[i]);
    objective += part;
    capped += larger(smaller(part, cost * terms.cap), -cost * terms.cap);
  }
  return {row_gaps, objective, capped};
}

[[gnu::flatten]] inline void relax(const Terms& problem, const SweepState& sweep,
                                   const double* step) {
  const Terms terms = problem;
  const SweepState state = sweep;
#pragma omp simd
  for (Index i = 0; i < terms.size; ++i) {
    const double rho = state.rho * state.rho_shape[i];
    const double coef = state.coef[i] + step[i];
    const double ahead = state.dual[i] + state.relaxation * (coef - state.dual[i]);
    const double pull = rho * ahead + state.multiplier[i];
    const double dual = proximal(terms.loss, terms.scale * terms.share[i], rho, pull);
    state.fitted[i] = terms.target[i] + rho * (state.dual[i] - coef) - state.multiplier[i];
    state.coef[i] = coef;
    state.dual[i] = dual;
    state.multiplier[i] = pull - rho * dual;
  }
}

[[gnu::flatten]] inline void proximal_rows(const Terms& problem, const SweepState& sweep,
                                           const double* pull, double* dual) {
  const Terms terms = problem;
  const SweepState state = sweep;
#pragma omp simd
  for (Index i = 0; i < terms.size; ++i) {
    dual[i] =
        proximal(terms.loss, terms.scale * terms.share[i], state.rho * state.rho_shape[i], pull[i]);
  }
}

inline void find_defect(const Terms& problem, const SweepState& sweep, double* defect) {
  const Terms terms = problem;
  const SweepState state = sweep;
#pragma omp simd
  for (Index i = 0; i < terms.size; ++i) {
    const double value = terms.target[i] - state.fitted[i] - state.multiplier[i] +
                         state.rho * state.rho_shape[i] * (state.dual[i] - state.coef[i]);
    defect[i] = terms.share[i] > 0 ? value : 0;
  }
}

}  // namespace
}  // namespace kertile
