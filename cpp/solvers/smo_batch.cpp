#include "solvers/smo_batch.hpp"

#include "solvers/coordinate_passes.hpp"
#include "solvers/costs.hpp"

namespace kertile {
namespace {

constexpr double kFinestSingleGap = 1e-5;  // Relative to the objective.

bool needs_double(const Batch& batch, const Accuracy& accuracy) {
  return std::any_of(batch.begin(), batch.end(), [&](const Problem* problem) {
    const double objective = 2 * problem->lam * problem->capped;
    return problem->allowed_gap(accuracy) < kFinestSingleGap * objective ||
           problem->rounding_failures > 1 || !problem->objective->fits_single;
  });
}

}  // namespace

SmoBatch::SmoBatch(const Gram& gram, RowCache<float>& single_rows, const Certifier& certifier,
                   double cache_bytes, Team& team)
    : gram_(gram),
      certifier_(certifier),
      scratch_bytes_(cache_bytes / 8),
      row_bytes_(cache_bytes - scratch_bytes_),
      team_(team),
      single_rows_(single_rows),
      double_rows_(gram, team) {}

// Coefficients move once, and then again as often as the kernel couples them to the others.
double SmoBatch::expected_cost(const Batch& batch, double rho, double norm, double digits) const {
  const auto n = static_cast<double>(gram_.size());
  const double free =
      0.5 * static_cast<double>(batch.front()->free_rows() + batch.back()->free_rows());
  const double coupling = std::min(1 / rho, 2 * (norm - 1));
  const double steps = 0.1 * (free + n) * std::pow(1 + coupling * digits, 0.85);
  const double members = 5 * free < n ? 0.3 * n : n;
  return steps * costs::smo_step(members);
}

double SmoBatch::startup_cost() const {
  const auto n = static_cast<double>(gram_.size());
  return single_rows_.is_ready() || double_rows_.is_ready() ? 0 : n * n * gram_.value_cost();
}

double SmoBatch::needed_bytes(const Batch& batch, const Accuracy& accuracy) const {
  const double whole =
      needs_double(batch, accuracy) ? double_rows_.whole_bytes() : single_rows_.whole_bytes();
  return scratch_bytes_ + std::min(whole, row_bytes_);
}

Index SmoBatch::steps_left(const Problem& problem, const Accuracy& accuracy) const {
  if (accuracy.max_iter > 0) return accuracy.max_iter - problem.iterations();
  return (accuracy.hasty ? 100'000 : 3'000'000) + 100 * gram_.size() - problem.smo_steps;
}

void SmoBatch::release() {
  single_rows_.release();
  double_rows_.release();
}

double SmoBatch::run(const Batch& batch, const Accuracy& accuracy, double budget) {
  if (needs_double(batch, accuracy)) {
    single_rows_.release();
    return run_with(double_rows_, batch, accuracy, budget);
  }
  double_rows_.release();
  return run_with(single_rows_, batch, accuracy, budget);
}

template <class T>
double SmoBatch::run_with(RowCache<T>& cache, const Batch& batch, const Accuracy& accuracy,
                          double budget) {
  cache.prepare(row_bytes_);
  double cost = 0;
  if (cache.whole().rows > 0) {
    cost = run_coordinate_passes(batch, cache.whole(), accuracy, team_);
  } else {
    certifier_.certify(batch, accuracy);
  }
  const double missing = std::max(1 - row_bytes_ / cache.whole_bytes(), 0.0);
  const double row_cost = missing * static_cast<double>(gram_.size()) * gram_.value_cost();
  // Shared out as if each had a thread, so that the steps do not depend on the number of threads.
  const double scratch =
      scratch_bytes_ / static_cast<double>(std::min<Index>(length(batch), Team::kMostThreads));
  std::vector<SmoOutcome> outcomes(batch.size());
  const auto run = [&](Index first, Index last) {
    team_.run(last - first, [&](Index c) {
      Problem& problem = *batch[first + c];
      const SmoLimits limits{steps_left(problem, accuracy), budget, row_cost, scratch};
      outcomes[first + c] = run_smo(problem, cache, accuracy, limits, team_);
    });
  };
  // Two problems go ahead, to find out whether the budget is hopeless.
  const Index scouts = length(batch) > 8 && budget < HUGE_VAL ? 2 : length(batch);
  run(0, scouts);
  const auto finished = [](const SmoOutcome& outcome) { return outcome.finished; };
  if (std::any_of(outcomes.begin(), outcomes.end(), finished)) run(scouts, length(batch));
  certifier_.certify(batch, accuracy);
  for (Index c = 0; c < length(batch); ++c) {
    rows_read_ += outcomes[c].rows_read;
    cost += outcomes[c].finished ? outcomes[c].cost : 2 * budget;
    if (outcomes[c].finished && !batch[c]->meets(accuracy)) ++batch[c]->rounding_failures;
  }
  return cost / static_cast<double>(batch.size());
}

}  // namespace kertile
