#include "solvers/problem.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace kertile {
namespace {

Totals add_up(const Problem& problem, const Vector& coef, const Vector& fitted) {
  return loops().add_up(problem.terms(), coef.data(), fitted.data(), problem.dual.data());
}

void measure(Problem& problem) {
  const Totals totals = add_up(problem, problem.coef, problem.fitted);
  double distance = 0;
  double squares = 0;
  for (Index i = 0; i < length(problem.coef); ++i) {
    distance += (problem.coef[i] - problem.dual[i]) * (problem.fitted[i] - problem.dual_fitted[i]);
    squares += problem.coef[i] * problem.coef[i];
  }
  const Loss& loss = problem.objective->loss;
  const double cap = problem.objective->residual_cap;
  problem.rounding =
      loss_value(loss, loss.tube + std::min(2e-16 * (cap + std::sqrt(squares)), 1e-13 * cap));
  problem.gap = 2 * problem.lam * std::max(totals.row_gaps + 0.5 * std::abs(distance), 0.0);
  problem.capped = totals.capped_objective;
}

}  // namespace

Fold::Fold(const Vector& weights, const Indices& train) : share(weights.size()) {
  for (const Index row : train) share.at(row) += weights.at(row);
  const double total = std::accumulate(share.begin(), share.end(), 0.0);
  const bool valid = total > 0 && std::isfinite(total);
  if (!valid) throw std::invalid_argument("a split has no training row of positive weight");
  for (Index row = 0; row < length(share); ++row) {
    share[row] /= total;
    if (share[row] == 0) held_out.push_back(row);
  }
}

Problem::Problem(const Objective& posed)
    : objective(&posed), coef(posed.target.size()), fitted(coef), dual(coef), dual_fitted(coef) {}

Terms Problem::terms() const {
  const Loss& loss = objective->loss;
  const double reach = objective->residual_cap + loss.tube;
  return {loss,
          0.5 / lam,
          std::max(loss_value(loss, reach), loss_value(loss, -reach)),
          objective->fold->share.data(),
          objective->target.data(),
          length(coef)};
}

double Problem::allowed_gap(const Accuracy& accuracy, double capped_objective) const {
  return std::max(accuracy.tol * 2 * lam * std::max(capped_objective, 0.0) + accuracy.atol,
                  rounding);
}

void Problem::restart() {
  Vector guess = std::move(guide.empty() ? fitted : guide);
  const double bias = rho_bias;
  *this = Problem(*objective);
  rho_bias = std::sqrt(bias);
  guide = std::move(guess);
}

void Problem::set_lam(double next) {
  previous_lam = lam;
  if (next > lam) {  // The box shrinks, and the dual coefficients must stay inside it.
    for (Vector* values : {&dual, &dual_fitted}) {
      for (double& value : *values) value *= lam / next;
    }
    previous_lam = next;
  }
  lam = next;
  smo_steps = 0;
  sweep_iterations = 0;
  measure(*this);
}

void Problem::follow_bounds() {
  if (previous_lam <= lam) return;
  const double threshold = (1 - 1e-9) * lam / previous_lam;
  const Terms rows = terms();
  for (Index i = 0; i < rows.size; ++i) {
    const double bound = rows.scale * rows.share[i] * slope(rows.loss, dual[i]);
    if (dual[i] == 0 || std::abs(dual[i]) < threshold * bound) continue;
    dual[i] = std::copysign(bound, dual[i]);
    dual_changed = true;
  }
  previous_lam = lam;
}

Index Problem::free_rows() const {
  const Terms rows = terms();
  Index count = 0;
  for (Index i = 0; i < rows.size; ++i) {
    count +=
        std::abs(dual[i]) < 0.999 * rows.scale * rows.share[i] * slope(rows.loss, dual[i]) ? 1 : 0;
  }
  return count;
}

void judge(Problem& problem, const Accuracy& accuracy) {
  const Vector zero(problem.coef.size());
  const double objective = add_up(problem, problem.coef, problem.fitted).objective;
  Totals dual = add_up(problem, problem.dual, problem.dual_fitted);
  if (!std::isfinite(dual.row_gaps + dual.objective)) {  // It has overflowed.
    problem.dual = problem.dual_fitted = zero;
    dual.objective = HUGE_VAL;
  }
  if (add_up(problem, zero, zero).objective <= std::fmin(objective, dual.objective)) {
    problem.coef = problem.fitted = zero;
  } else if (accuracy.sparse || dual.objective < objective || !std::isfinite(objective)) {
    problem.coef = problem.dual;
    problem.fitted = problem.dual_fitted;
  }
  measure(problem);
}

}  // namespace kertile
