#include "solvers/sweep.hpp"

#include <cmath>
#include <utility>

#include "solvers/dual_repair.hpp"

namespace kertile {
namespace {

constexpr double kRelaxation = 1.7;
// A failed check costs several iterations, so the first comes at this share of the allowed gap.
constexpr double kCaution = 0.6;
constexpr Index kSlowIterations = 24;

struct Column {
  Problem* problem;
  Index limit;                // On the problem's count of iterations.
  double caution = kCaution;  // The share of the allowed gap that its estimate must reach.
  Vector dual = {};
  Vector multiplier = {};
  double preferred_rho = 0;
  Index iterations = 0;
  double row_gaps = 0;  // The part of the gap that is known without a product.
  double estimate = 0;  // Of the whole gap.
  double drift = HUGE_VAL;
  bool drift_shrinks = true;
  Index next_repair = 0;
  bool ready = false;
};

// Whether a dual coefficient has a bound. One side is enough, where `is_boxed` asks for both.
bool has_bound(const Loss& loss) {
  return smaller(loss.slope_above, loss.slope_below) < kUnbounded;
}

double mean_distance(const Problem& problem, const double* implied) {
  const Vector& share = problem.objective->fold->share;
  double total = 0;
  for (Index i = 0; i < length(share); ++i)
    total += share[i] * std::abs(problem.fitted[i] - implied[i]);
  return total;
}

class Sweep {
 public:
  Sweep(const SweepSetting& setting, const Accuracy& accuracy, Team& team)
      : setting_(setting), accuracy_(accuracy), team_(team) {}

  bool run(const Batch& batch) {
    std::vector<Column> columns;
    for (Problem* problem : batch) {
      Index limit = problem->iterations() + setting_.iterations;
      if (accuracy_.max_iter > 0) limit = std::min(limit, accuracy_.max_iter);
      columns.push_back({problem, limit});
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
    return {
        setting_.rho,          kRelaxation,        setting_.rho_shape.data(), problem.coef.data(),
        problem.fitted.data(), column.dual.data(), column.multiplier.data()};
  }

  // From the residuals of the best model so far, split into a dual point and its multiplier.
  void start(Column& column) const {
    Problem& problem = *column.problem;
    const Terms terms = problem.terms();
    column.preferred_rho = preferred_rho(problem, setting_.rho_shape);
    Vector& pull = column.multiplier;
    pull.resize(terms.size);
    column.dual.resize(terms.size);
    const auto rho = [&](Index i) { return setting_.rho * setting_.rho_shape[i]; };
    const Vector guide = std::exchange(problem.guide, {});
    for (Index i = 0; i < terms.size; ++i) {
      pull[i] = rho(i) * problem.dual[i] + terms.target[i] - problem.fitted[i];
      if (guide.empty()) continue;
      // Rows that the guide misses clearly start at their bound, and the rest part of the way.
      const double residual = terms.target[i] - guide[i];
      const double cost = terms.scale * terms.share[i];
      pull[i] = rho(i) * proximal(terms.loss, cost, 0.3 * rho(i), residual) + residual;
    }
    loops().proximal_rows(terms, state(column), pull.data(), column.dual.data());
    for (Index i = 0; i < terms.size; ++i) pull[i] -= rho(i) * column.dual[i];
  }

  void iterate_until_ready(std::vector<Column>& columns) {
    std::vector<Column*> active;
    active.reserve(columns.size());
    for (Column& column : columns) active.push_back(&column);
    defects_.reshape(length(active), length(setting_.rho_shape));
    steps_.reshape(length(active), length(setting_.rho_shape));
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
    team_.run(count, [&](Index c) { advance(*active[c], steps_[c]); });
  }

  // Takes the step, and judges without a product whether the column is worth certifying.
  void advance(Column& column, const double* step) const {
    Problem& problem = *column.problem;
    const Terms terms = problem.terms();
    loops().relax(terms, state(column), step);
    problem.coef_changed = problem.dual_changed = true;
    ++problem.sweep_iterations;
    ++column.iterations;
    // Without a bound the model is a dual point too, and the better one.
    const bool bounded = has_bound(terms.loss);
    const Totals totals = loops().add_up(terms, problem.coef.data(), problem.fitted.data(),
                                         bounded ? column.dual.data() : problem.coef.data());
    const double goal = column.caution * problem.allowed_gap(accuracy_, totals.capped_objective);
    column.estimate = column.row_gaps = totals.row_gaps / terms.scale;
    const bool promising =
        column.estimate <= 0.8 * goal && problem.sweep_iterations >= column.next_repair;
    column.ready = problem.iterations() >= column.limit || !std::isfinite(column.estimate);
    if (!promising && !column.ready) return;
    if (bounded) {
      column.estimate = repair_dual(problem, state(column), setting_.leading, goal, team_);
      column.next_repair = problem.sweep_iterations + 3 + problem.sweep_iterations / 8;
    } else {
      problem.dual = problem.coef;
    }
    column.ready = column.ready || column.estimate <= goal;
  }

  // After a slow solve, tells the problem's next one which way to move ρ. A large ρ is slow to
  // close the rows' gaps, and a small one the distance between the model and the dual point.
  void rebalance(const Column& column) const {
    Problem& problem = *column.problem;
    if (!has_bound(problem.objective->loss) || column.iterations < kSlowIterations) return;
    const double share = column.row_gaps / nonzero(problem.gap);
    const double stride = problem.meets(accuracy_) ? 2 : 6;
    const double used = setting_.rho / column.preferred_rho;
    if (share > 0.4) problem.rho_bias *= std::min(used / stride, 1.0);
    if (share < 0.05) problem.rho_bias *= std::max(used * stride, 1.0);
  }

  // Certifies the columns and drops those that are done. The drift between the fitted values that
  // the iterations implied and the true ones must shrink from one check to the next.
  bool check(std::vector<Column>& columns) {
    Batch batch;
    for (Index c = 0; c < length(columns); ++c) {
      batch.push_back(columns[c].problem);
      std::copy(batch[c]->fitted.begin(), batch[c]->fitted.end(), steps_[c]);
    }
    setting_.certifier.refresh(batch, accuracy_);
    team_.run(length(columns), [&](Index c) {
      const double drift = mean_distance(*batch[c], steps_[c]);
      judge(*batch[c], accuracy_);
      columns[c].drift_shrinks = drift < 0.7 * columns[c].drift || drift < 0.1 * batch[c]->gap;
      columns[c].drift = drift;
    });
    bool sound = true;
    std::vector<Column> remaining;
    for (Index c = 0; c < length(columns); ++c) {
      Column& column = columns[c];
      const Problem& problem = *column.problem;
      const bool spent = problem.iterations() >= column.limit;
      if (problem.meets(accuracy_) || spent) rebalance(column);
      if (problem.meets(accuracy_)) continue;
      sound = sound && column.drift_shrinks;
      column.caution *= std::max(kCaution * problem.allowed_gap(accuracy_) / problem.gap, 0.15);
      if (!spent) remaining.push_back(std::move(column));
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
  const Vector& fitted = problem.guide.empty() ? problem.fitted : problem.guide;
  double residuals = 0;
  double forces = 0;
  double cost = 0;
  double norm = 0;
  double duals = 0;
  for (Index i = 0; i < terms.size; ++i) {
    const double residual = std::clamp(terms.target[i] - fitted[i], -cap, cap);
    const double force = steepness(terms.loss, residual);
    residuals += terms.share[i] * std::abs(residual);
    forces += terms.share[i] * force * force;
    cost += terms.share[i] * terms.scale * terms.share[i] * rho_shape[i];
    norm += problem.coef[i] * problem.fitted[i];
    duals += problem.dual[i] * problem.dual[i] * rho_shape[i];
  }
  const double ratio = residuals > 0 && forces > 0 ? residuals / std::sqrt(forces) : cap;
  if (!has_bound(terms.loss)) return 1.2 * ratio / cost;
  // From a cold start the residuals are the targets, which are larger than they will be.
  const double optimism = norm == 0 && problem.guide.empty() ? 0.5 : 1;
  // At a kink the residuals vanish near interpolation, and the kernel's curvature takes over.
  return problem.rho_bias *
         (1.3 * optimism * ratio / cost + 2.5 * std::max(norm, 0.0) / nonzero(duals));
}

bool run_sweep(const Batch& batch, const SweepSetting& setting, const Accuracy& accuracy,
               Team& team) {
  return Sweep(setting, accuracy, team).run(batch);
}

}  // namespace kertile
