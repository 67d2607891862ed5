#include "solvers/solver.hpp"

#include <cmath>

#include "solvers/costs.hpp"
#include "solvers/dual_repair.hpp"

namespace kertile {
namespace {

constexpr int kMostRounds = 12;
constexpr int kFirstLateRound = 2;  // By then the sweep has been slow twice, and others take turns.
constexpr Index kFirstRoundIterations = 36;
constexpr Index kMostSweepIterations = 4000;
constexpr Index kHastySweepIterations = 100;
constexpr double kRhoSpread = 30;  // Within one group.

SolverSettings less_distances(SolverSettings settings, Gram& gram, Team& team) {
  settings.cache_bytes -= gram.keep_distances(0.35 * settings.cache_bytes, team);
  return settings;
}

// Whether the matrix in single precision pays, and fits beside one in double and any factor.
bool keeps_single(const Gram& gram, const SolverSettings& settings) {
  const auto n = static_cast<double>(gram.size());
  return gram.size() > kFewRows && 32 * n * n <= settings.cache_bytes;
}

}  // namespace

Solver::Solver(Gram& gram, const std::vector<Fold>& folds, const Vector& weights,
               const SolverSettings& settings, Team& team)
    : gram_(gram),
      folds_(folds),
      settings_(less_distances(settings, gram, team)),
      team_(team),
      single_rows_(gram, team),
      certifier_(gram, keeps_single(gram, settings_) ? &single_rows_ : nullptr, team),
      smo_(gram, single_rows_, certifier_, settings_.cache_bytes, team),
      factor_(gram, folds, weights, settings_.cache_bytes, team) {}

void Solver::set_width(double width) {
  gram_.set_width(width);
  factor_.reset();
  smo_surprise_ = 1;
}

SolverCounts Solver::counts() const {
  SolverCounts counts = counts_;
  counts.factors = factor_.builds();
  counts.rows_read = smo_.rows_read();
  counts.rows_computed = smo_.rows_computed();
  return counts;
}

void Solver::solve(const Batch& batch, double lam, const Accuracy& accuracy, bool on_path) {
  // What SMO cost at a smaller λ says nothing of this one.
  if (lam > batch[0]->lam) smo_surprise_ = std::min(smo_surprise_, 1.0);
  team_.run(length(batch), [&](Index c) {
    batch[c]->set_lam(lam);
    if (!batch[c]->meets(accuracy)) batch[c]->follow_bounds();
  });
  for (int round = 0; round < kMostRounds; ++round) {
    for (Group& group : group_by_rho(unsolved(batch, accuracy))) {
      work_on(std::move(group), {accuracy, on_path, round});
    }
  }
  certifier_.certify(batch, accuracy);
  for (Problem* problem : batch) {
    problem->guide.clear();
    counts_.smo_steps += problem->smo_steps;
    counts_.sweep_iterations += problem->sweep_iterations;
  }
  team_.advance(length(batch));
}

Batch Solver::unsolved(const Batch& batch, const Accuracy& accuracy) const {
  const Index patience = (gram_.size() <= kFewRows ? 2 : 1) * kHastySweepIterations;
  return filter(batch, [&](const Problem& problem) {
    const bool given_up = accuracy.hasty && problem.sweep_iterations >= patience;
    return !problem.meets(accuracy) && !given_up && smo_.steps_left(problem, accuracy) > 0;
  });
}

// Extreme levels want a much larger ρ than central ones. A group's is its members' geometric mean.
std::vector<Solver::Group> Solver::group_by_rho(const Batch& batch) {
  if (batch.empty()) return {};
  if (!settings_.allow_sweep) return {{batch}};
  std::vector<std::pair<double, Index>> order(batch.size());
  team_.run(length(batch), [&](Index c) {
    const double rho = preferred_rho(*batch[c], factor_.rho_shape());
    order[c] = {std::fmin(std::fmax(rho, 1e-100), 1e100), c};
  });
  std::sort(order.rbegin(), order.rend());
  std::vector<Group> groups;
  double largest = 0;
  for (const auto& [rho, c] : order) {
    if (groups.empty() || largest > kRhoSpread * rho) {
      groups.emplace_back();
      largest = rho;
    }
    groups.back().batch.push_back(batch[c]);
    groups.back().rho += std::log(rho);
  }
  for (Group& group : groups) group.rho = std::exp(group.rho / length(group.batch));
  return groups;
}

void Solver::work_on(Group group, const Job& job) {
  const Accuracy& accuracy = job.accuracy;
  const bool sweep_is_spent = group.batch[0]->sweep_iterations >= kMostSweepIterations;
  if (!settings_.allow_sweep || sweep_is_spent || job.round == kMostRounds - 1) {
    smo(group.batch, accuracy, HUGE_VAL);
    return;
  }
  const bool thorough = accuracy.max_iter == 0 && (!accuracy.hasty || gram_.size() <= kFewRows);
  if (job.round >= kFirstLateRound && thorough) {
    polish(group, accuracy);
    group.batch = unsolved(group.batch, accuracy);
  }
  if (!group.batch.empty()) race(std::move(group), job);
}

// Runs whichever of SMO and the sweep looks cheaper, and the sweep too if SMO proves dearer.
void Solver::race(Group group, const Job& job) {
  Batch& batch = group.batch;
  auto count = static_cast<double>(batch.size());
  const auto n = static_cast<double>(gram_.size());
  const double effort = std::ldexp(1.0, job.round);
  const double excess = batch[0]->gap / nonzero(batch[0]->allowed_gap(job.accuracy));
  const double digits = std::fmin(std::fmax(std::log10(excess), 1), 12);
  const bool fits_single = std::all_of(batch.begin(), batch.end(), [](const Problem* problem) {
    return problem->objective->fits_single;
  });
  SharedFactor::Request request{group.rho, count, effort * costs::sweep_iterations(digits),
                                job.on_path, fits_single};
  const double expected = smo_.expected_cost(batch, group.rho, factor_.norm(), digits);
  const auto smo_cost = [&] {
    return settings_.allow_smo ? smo_surprise_ * expected * count + smo_.startup_cost() : HUGE_VAL;
  };
  SharedFactor::Plan plan = factor_.plan(request, smo_cost());
  const bool late = job.round >= kFirstLateRound;
  if (settings_.allow_smo && (late || plan.cost >= smo_cost())) {
    // A factor of low rank, which the plan had no cause to seek, may cost far less than the plan.
    const double generous = std::max(4 * smo_cost() / count, n * costs::smo_step(n));
    const double budget = effort * std::min(1.5 * plan.cost / count, generous);
    const double cost = smo(batch, job.accuracy, budget);
    if (job.round == 0 || cost > budget) smo_surprise_ = std::max(cost / expected, 1e-3);
    batch = unsolved(batch, job.accuracy);
    if (batch.empty() || cost <= budget) return;
    // A few stragglers may not be worth a factor, though each is dearer than the mean.
    request.columns = static_cast<double>(batch.size());
    count = std::min(count, 2 * request.columns);
    plan = factor_.plan(request, smo_cost());
    if (!late && plan.cost > smo_cost()) return;
  }
  if (plan.factor != nullptr) sweep(batch, plan, job);
}

// The row cache and the factor both stay if there is room. Otherwise each evicts the other.
double Solver::smo(const Batch& batch, const Accuracy& accuracy, double budget) {
  if (factor_.bytes() + smo_.needed_bytes(batch, accuracy) > settings_.cache_bytes)
    factor_.release();
  return smo_.run(batch, accuracy, budget);
}

void Solver::sweep(const Batch& batch, const SharedFactor::Plan& plan, const Job& job) {
  if (plan.bytes + factor_.bytes() + smo_.bytes() > settings_.cache_bytes) smo_.release();
  if (!factor_.build(plan)) return;
  const Index iterations = kFirstRoundIterations << std::min(job.round, 5);
  const SweepSetting setting{
      certifier_,   folds_,   factor_.rho_shape(), factor_.leading(job.round > 0),
      *plan.factor, plan.rho, iterations};
  if (!run_sweep(batch, setting, job.accuracy, team_)) factor_.tighten();
}

void Solver::polish(const Group& group, const Accuracy& accuracy) {
  const View<const double> factor = factor_.complete(group.rho, length(group.batch));
  if (factor.rows == 0) return;
  team_.run(length(group.batch), [&](Index c) {
    polish_dual(*group.batch[c], group.rho, factor_.rho_shape(), factor, accuracy, team_);
  });
  certifier_.certify(group.batch, accuracy);
}

}  // namespace kertile
