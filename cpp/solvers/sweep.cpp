#include "solvers/sweep.hpp"

#include <cmath>

namespace kertile {
namespace {

struct Column {
  Problem* problem;
  Vector multiplier;
  Index limit;          // On the problem's count of iterations.
  double caution;       // The share of the allowed gap that the rows' gaps must reach.
  double row_gaps = 0;  // The part of the gap that is known without a product, as last estimated.
  double drift = HUGE_VAL;
  bool ready = false;
};

class Sweep {
 public:
  Sweep(const SweepSetting& setting, const Accuracy& accuracy, Team& team)
      : setting_(setting), accuracy_(accuracy), team_(team) {}

  bool run(const Batch& batch) {
    std::vector<Column> columns;
    for (Problem* problem : batch) {
      Index limit = problem->iterations() + setting_.iterations;
      if (accuracy_.max_iter > 0) limit = std::min(limit, accuracy_.max_iter);
      columns.push_back({problem, {}, limit, 0.7});
    }
    std::stable_sort(columns.begin(), columns.end(), [](const Column& a, const Column& b) {
      return a.problem->objective->fold < b.problem->objective->fold;
    });
    team_.run(length(columns), [&](Index c) { start(columns[c]); });
    while (!columns.empty()) {
      iterate_until_ready(columns);
      if (!check(columns)) return false;
    }
    return true;
  }

 private:
  SweepState state(Column& column) const {
    Problem& problem = *column.problem;
    return {setting_.rho,
            1.7,
            setting_.rho_shape.data(),
            problem.coef.data(),
            problem.fitted.data(),
            problem.dual.data(),
            column.multiplier.data()};
  }

  // From the residuals of the best model so far, split into a dual point and its multiplier.
  void start(Column& column) const {
    Problem& problem = *column.problem;
    const Terms terms = problem.terms();
    column.multiplier.resize(terms.size);
    for (Index i = 0; i < terms.size; ++i) {
      const double rho = setting_.rho * setting_.rho_shape[i];
      const double pull = rho * problem.dual[i] + terms.target[i] - problem.fitted[i];
      problem.dual[i] = proximal(terms.loss, terms.scale * terms.share[i], rho, pull);
      column.multiplier[i] = pull - rho * problem.dual[i];
    }
  }

  void iterate_until_ready(std::vector<Column>& columns) {
    std::vector<Column*> active;
    active.reserve(columns.size());
    for (Column& column : columns) active.push_back(&column);
    defects_.reshape(length(active), setting_.gram.size());
    steps_.reshape(length(active), setting_.gram.size());
    while (!active.empty()) {
      iterate(active);
      const auto is_ready = [](const Column* column) { return column->ready; };
      active.erase(std::remove_if(active.begin(), active.end(), is_ready), active.end());
    }
  }

  void iterate(const std::vector<Column*>& active) {
    const Index count = length(active);
    std::vector<FoldColumns> groups;
    for (Index c = 0; c < count; ++c) {
      const Index fold = active[c]->problem->objective->fold - setting_.folds.data();
      if (groups.empty() || groups.back().fold != fold) groups.push_back({fold, c, 0});
      ++groups.back().count;
    }
    team_.run(count, [&](Index c) {
      loops().find_defect(active[c]->problem->terms(), state(*active[c]), defects_[c]);
    });
    setting_.factor.solve(groups, defects_.view().slice(0, count), steps_.view().slice(0, count));
    team_.run(count, [&](Index c) {
      Column& column = *active[c];
      Problem& problem = *column.problem;
      const Terms terms = problem.terms();
      loops().relax(terms, state(column), steps_[c]);
      problem.coef_changed = problem.dual_changed = true;
      ++problem.sweep_iterations;
      const Totals totals =
          loops().add_up(terms, problem.coef.data(), problem.fitted.data(), problem.dual.data());
      column.row_gaps = totals.row_gaps / terms.scale;
      const double goal = column.caution * problem.allowed_gap(accuracy_, totals.capped_objective);
      column.ready = !(column.row_gaps > goal) || problem.iterations() >= column.limit;
    });
  }

  // Certifies the columns and drops those that are done. The drift between the fitted values that
  // the iterations implied and the true ones must shrink from one check to the next.
  bool check(std::vector<Column>& columns) {
    Batch batch;
    for (Index c = 0; c < length(columns); ++c) {
      batch.push_back(columns[c].problem);
      std::copy(batch[c]->fitted.begin(), batch[c]->fitted.end(), steps_[c]);
    }
    certify(setting_.gram, batch, accuracy_, team_);
    bool sound = true;
    std::vector<Column> remaining;
    for (Index c = 0; c < length(columns); ++c) {
      Column& column = columns[c];
      const Problem& problem = *column.problem;
      if (problem.meets(accuracy_)) continue;
      const Terms terms = problem.terms();
      double drift = 0;
      for (Index i = 0; i < terms.size; ++i) {
        drift += terms.share[i] * std::abs(problem.fitted[i] - steps_[c][i]);
      }
      const bool model_is_dual = problem.coef == problem.dual;
      const bool shrinks = drift < 0.5 * column.drift || drift < 0.1 * problem.gap;
      sound = sound && (model_is_dual || shrinks);
      column.drift = model_is_dual ? HUGE_VAL : drift;
      column.caution *= std::max(0.6 * problem.allowed_gap(accuracy_) / problem.gap, 0.2);
      if (problem.iterations() < column.limit) remaining.push_back(std::move(column));
    }
    columns = std::move(remaining);
    return sound;
  }

  const SweepSetting& setting_;
  const Accuracy& accuracy_;
  Team& team_;
  Matrix<double> defects_;
  Matrix<double> steps_;
};

}  // namespace

double preferred_rho(const Problem& problem, const Vector& rho_shape) {
  const Terms terms = problem.terms();
  const double cap = problem.objective->residual_cap;
  double residuals = 0;
  double coefs = 0;
  double cost = 0;
  for (Index i = 0; i < terms.size; ++i) {
    const double residual = std::clamp(terms.target[i] - problem.fitted[i], -cap, cap);
    const double force = steepness(terms.loss, residual);
    residuals += terms.share[i] * std::abs(residual);
    coefs += terms.share[i] * force * force;
    cost += terms.share[i] * terms.scale * terms.share[i] * rho_shape[i];
  }
  const double ratio = residuals > 0 && coefs > 0 ? residuals / std::sqrt(coefs) : cap;
  return 1.5 * ratio / cost;
}

bool run_sweep(const Batch& batch, const SweepSetting& setting, const Accuracy& accuracy,
               Team& team) {
  return Sweep(setting, accuracy, team).run(batch);
}

}  // namespace kertile
