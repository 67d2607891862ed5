#include "solvers/solver.hpp"

#include <cmath>

#include "solvers/coordinate_passes.hpp"
#include "solvers/costs.hpp"
#include "solvers/dual_repair.hpp"

namespace kertile {
namespace {

constexpr int kMostRounds = 12;
constexpr Index kMostSweepIterations = 4000;
constexpr Index kHastySweepIterations = 100;
constexpr Index kFewRows = 1000;         // Up to here, even candidates are worth polishing.
constexpr double kScratchShare = 0.125;  // Of the cache, for SMO's compact working sets.

SolverSettings less_distances(SolverSettings settings, Gram& gram, Team& team) {
  settings.cache_bytes -= gram.keep_distances(0.35 * settings.cache_bytes, team);
  return settings;
}

}  // namespace

Solver::Solver(Gram& gram, const std::vector<Fold>& folds, const Vector& weights,
               const SolverSettings& settings, Team& team)
    : gram_(gram),
      folds_(folds),
      settings_(less_distances(settings, gram, team)),
      team_(team),
      single_rows_(gram),
      double_rows_(gram),
      factor_(gram, folds, weights, settings_.cache_bytes, team) {}

void Solver::set_width(double width) {
  gram_.set_width(width);
  factor_.reset();
  smo_surprise_ = 1;
}

SolverCounts Solver::counts() const {
  SolverCounts counts = counts_;
  counts.factors = factor_.builds();
  counts.rows_computed = single_rows_.computed() + double_rows_.computed();
  return counts;
}

void Solver::solve(const Batch& batch, double lam, const Accuracy& accuracy, bool on_path) {
  team_.run(length(batch), [&](Index c) {
    batch[c]->set_lam(lam);
    if (!batch[c]->meets(accuracy)) batch[c]->follow_bounds();
  });
  for (int round = 0; round < kMostRounds; ++round) {
    for (const auto& [group, rho] : group_by_rho(unsolved(batch, accuracy))) {
      solve_group(group, rho, {accuracy, on_path, round});
    }
  }
  certify(gram_, batch, accuracy, team_);
  for (Problem* problem : batch) {
    problem->guide.clear();
    counts_.smo_steps += problem->smo_steps;
    counts_.sweep_iterations += problem->sweep_iterations;
  }
  team_.advance(length(batch));
}

bool Solver::can_sweep(const Problem& problem) const {
  return settings_.allow_sweep && problem.sweep_iterations < kMostSweepIterations;
}

Index Solver::steps_left(const Problem& problem, const Accuracy& accuracy) const {
  if (accuracy.max_iter > 0) return accuracy.max_iter - problem.iterations();
  const Index patience = (gram_.size() <= kFewRows ? 2 : 1) * kHastySweepIterations;
  if (accuracy.hasty && problem.sweep_iterations >= patience) return 0;
  return (accuracy.hasty ? 100'000 : 3'000'000) + 100 * gram_.size() - problem.smo_steps;
}

Batch Solver::unsolved(const Batch& batch, const Accuracy& accuracy) const {
  return filter(batch, [&](const Problem& problem) {
    return !problem.meets(accuracy) && steps_left(problem, accuracy) > 0;
  });
}

// Extreme levels want a much larger ρ than central ones. Returns each group's geometric mean.
std::vector<std::pair<Batch, double>> Solver::group_by_rho(const Batch& batch) {
  if (batch.empty()) return {};
  if (!settings_.allow_sweep) return {{batch, 0}};
  std::vector<std::pair<double, Index>> order(batch.size());
  team_.run(length(batch), [&](Index c) {
    const double rho = preferred_rho(*batch[c], factor_.rho_shape());
    order[c] = {-std::log(std::fmin(std::fmax(rho, 1e-100), 1e100)), c};
  });
  std::sort(order.begin(), order.end());
  std::vector<std::pair<Batch, double>> groups;
  double first = 0;
  for (const auto& [negated, c] : order) {
    if (groups.empty() || negated - first > std::log(30)) {
      groups.emplace_back();
      first = negated;
    }
    groups.back().first.push_back(batch[c]);
    groups.back().second -= negated;
  }
  for (auto& [group, rho] : groups) rho = std::exp(rho / static_cast<double>(group.size()));
  return groups;
}

// Each free coefficient moves once, and then again as often as the kernel couples it to others.
double Solver::expected_smo_cost(const Batch& batch, double rho, double digits) const {
  const auto n = static_cast<double>(gram_.size());
  const double free =
      0.5 * static_cast<double>(batch.front()->free_rows() + batch.back()->free_rows());
  const double coupling = std::min(1 / rho, 2 * (factor_.norm() - 1));
  const double repeats = 1 + coupling * digits;
  const double steps = (0.1 * free + 0.1 * n) * std::pow(repeats, 0.85);
  const double members = 5 * free < n ? 0.3 * n : n;
  return steps * costs::smo_step(members);
}

void Solver::solve_group(Batch batch, double rho, const Job& job) {
  if (!can_sweep(*batch[0]) || job.round == kMostRounds - 1) {
    smo(batch, job, HUGE_VAL);
    return;
  }
  if (job.round >= 2 && job.accuracy.max_iter == 0 &&
      (!job.accuracy.hasty || gram_.size() <= kFewRows)) {
    polish(batch, rho, job.accuracy);
    batch = unsolved(batch, job.accuracy);
    if (batch.empty()) return;
  }
  const auto count = static_cast<double>(batch.size());
  const auto n = static_cast<double>(gram_.size());
  const double ratio = batch[0]->gap / nonzero(batch[0]->allowed_gap(job.accuracy));
  const double digits = std::fmin(std::fmax(std::log10(ratio), 1), 12);
  const bool fits_single = std::all_of(batch.begin(), batch.end(), [](const Problem* problem) {
    return problem->objective->fits_single;
  });
  const SharedFactor::Request request{rho, count, (6 + 5 * digits) * (1 << job.round), job.on_path,
                                      fits_single};
  const double expected = expected_smo_cost(batch, rho, digits);
  const double overhead = single_rows_.is_ready() ? 0 : n * n * gram_.value_cost();
  const auto smo_cost = [&] {
    return settings_.allow_smo ? smo_surprise_ * expected * count + overhead : HUGE_VAL;
  };
  SharedFactor::Plan plan = factor_.plan(request, smo_cost());
  // In late rounds the sweep has been slow too, and SMO may finish what it has brought near.
  if (settings_.allow_smo && (plan.cost >= smo_cost() || job.round > 1)) {
    const double patience = 4 * std::max(smo_cost() / count, 0.25 * n * costs::smo_step(n));
    const double budget = std::min(1.5 * plan.cost / count, patience) * (1 << job.round);
    const double cost = smo(batch, job, budget);
    if (job.round == 0 || cost > budget) smo_surprise_ = std::max(cost / expected, 1e-3);
    batch = unsolved(batch, job.accuracy);
    if (batch.empty() || cost <= budget) return;
    plan = factor_.plan(request, smo_cost());
    if (plan.cost > smo_cost() && job.round <= 1) return;
  }
  if (plan.factor != nullptr) sweep(batch, plan, job);
}

// Returns the mean cost of a problem, or twice the budget if that was not enough.
double Solver::smo(const Batch& batch, const Job& job, double budget) {
  const auto needs_double = [&](const Problem* problem) {
    return problem->allowed_gap(job.accuracy) < 2e-5 * problem->lam * problem->capped ||
           problem->rounding_failures > 1 || !problem->objective->fits_single;
  };
  const bool precise = std::any_of(batch.begin(), batch.end(), needs_double);
  if (precise) single_rows_.release();
  if (!precise) double_rows_.release();
  return precise ? smo_with(double_rows_, batch, job.accuracy, budget)
                 : smo_with(single_rows_, batch, job.accuracy, budget);
}

template <class T>
double Solver::smo_with(RowCache<T>& cache, const Batch& batch, const Accuracy& accuracy,
                        double budget) {
  const double room = (1 - kScratchShare) * settings_.cache_bytes;
  if (factor_.bytes() + std::min(cache.whole_bytes(), room) > room) factor_.release();
  cache.prepare(room, team_);
  double cost = 0;
  if (cache.whole().rows > 0) {
    cost = run_coordinate_passes(batch, cache.whole(), accuracy, team_);
  } else {
    certify(gram_, batch, accuracy, team_);
  }
  const double missing = std::max(1 - room / cache.whole_bytes(), 0.0);
  const double row_cost = missing * static_cast<double>(gram_.size()) * gram_.value_cost();
  const double scratch = kScratchShare * settings_.cache_bytes /
                         static_cast<double>(std::min<Index>(length(batch), Team::kMostThreads));
  std::vector<SmoOutcome> outcomes(batch.size());
  const auto run = [&](Index first, Index last) {
    team_.run(last - first, [&](Index c) {
      Problem& problem = *batch[first + c];
      const SmoLimits limits{steps_left(problem, accuracy), budget, row_cost, scratch};
      outcomes[first + c] = run_smo(problem, cache, accuracy, limits, team_);
    });
    return std::count_if(outcomes.begin(), outcomes.end(),
                         [](const SmoOutcome& outcome) { return outcome.finished; });
  };
  // Two problems go ahead, to find out whether the budget is hopeless.
  const Index scouts = length(batch) > 8 && budget < HUGE_VAL ? 2 : length(batch);
  const bool hopeful = run(0, scouts) > 0;
  if (hopeful) run(scouts, length(batch));
  certify(gram_, batch, accuracy, team_);
  for (Index c = 0; c < length(batch); ++c) {
    counts_.rows_read += outcomes[c].rows_read;
    cost += outcomes[c].finished ? outcomes[c].cost : 2 * budget;
    if (outcomes[c].finished && !batch[c]->meets(accuracy)) ++batch[c]->rounding_failures;
  }
  return cost / static_cast<double>(batch.size());
}

void Solver::polish(const Batch& batch, double rho, const Accuracy& accuracy) {
  const View<const double> factor = factor_.complete(rho);
  if (factor.rows == 0) return;
  team_.run(length(batch), [&](Index c) {
    polish_dual(*batch[c], 1 * rho, factor_.rho_shape(), factor, accuracy, team_);
  });
  certify(gram_, batch, accuracy, team_);
}

void Solver::sweep(const Batch& batch, const SharedFactor::Plan& plan, const Job& job) {
  if (plan.bytes + factor_.bytes() + single_rows_.bytes() + double_rows_.bytes() >
      settings_.cache_bytes) {
    single_rows_.release();
    double_rows_.release();
  }
  if (!factor_.build(plan)) return;
  const SweepSetting setting{gram_,
                             folds_,
                             factor_.rho_shape(),
                             factor_.leading(job.round),
                             *plan.factor,
                             plan.rho,
                             Index(36) << std::min(job.round, 5)};
  if (!run_sweep(batch, setting, job.accuracy, team_)) factor_.tighten();
}

}  // namespace kertile
