#include "solvers/problem.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace kertile {
namespace {

// Returns the primal objective.
double measure(Problem& problem) {
  const Terms terms = problem.terms();
  const Totals totals =
      loops().add_up(terms, problem.coef.data(), problem.fitted.data(), problem.dual.data());
  double distance = 0;
  for (Index i = 0; i < terms.size; ++i) {
    distance += (problem.coef[i] - problem.dual[i]) * (problem.fitted[i] - problem.dual_fitted[i]);
  }
  problem.gap = 2 * problem.lam * std::max(totals.row_gaps + 0.5 * std::abs(distance), 0.0);
  problem.capped = totals.capped_objective;
  return totals.objective;
}

void keep_better_model(Problem& problem, const Accuracy& accuracy) {
  const double objective = measure(problem);
  const Totals dual = loops().add_up(problem.terms(), problem.dual.data(),
                                     problem.dual_fitted.data(), problem.dual.data());
  // With a tube, a dual solution that is good enough is also much sparser.
  const bool sparser =
      problem.objective->loss.tube > 0 &&
      2 * problem.lam * dual.row_gaps <= problem.allowed_gap(accuracy, dual.capped_objective);
  const bool spoilt = !std::isfinite(objective);
  if (!sparser && !spoilt && 2 * problem.lam * dual.row_gaps >= problem.gap) return;
  problem.coef = problem.dual;
  problem.fitted = problem.dual_fitted;
  measure(problem);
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
  for (Index i = 0; i < length(dual); ++i) {
    const double bound = cost(i) * slope(objective->loss, dual[i]);
    if (dual[i] == 0 || std::abs(dual[i]) < threshold * bound) continue;
    dual[i] = std::copysign(bound, dual[i]);
    dual_changed = true;
  }
  previous_lam = lam;
}

void certify(const Gram& gram, const Batch& batch, const Accuracy& accuracy, Team& team) {
  std::vector<std::pair<const Vector*, Vector*>> products;
  for (Problem* problem : batch) {
    if (problem->coef_changed) products.emplace_back(&problem->coef, &problem->fitted);
    if (problem->dual_changed) products.emplace_back(&problem->dual, &problem->dual_fitted);
    problem->coef_changed = false;
    problem->dual_changed = false;
  }
  if (products.empty()) return;
  const Index n = gram.size();
  Matrix<double> coefs;
  Matrix<double> values;
  coefs.reshape(length(products), n);
  values.reshape(length(products), n);
  team.run(length(products), [&](Index c) { std::copy_n(products[c].first->data(), n, coefs[c]); });
  gram.expand(gram.points(), coefs.view(), values.view(), team);
  team.run(length(products),
           [&](Index c) { std::copy_n(values[c], n, products[c].second->data()); });
  team.run(length(batch), [&](Index c) { keep_better_model(*batch[c], accuracy); });
}

}  // namespace kertile
