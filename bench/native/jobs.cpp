#include <cmath>
#include <limits>

#include "selection/search.hpp"
#include "timings.hpp"

namespace kertile::bench {
namespace {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
constexpr Index kFolds = 5;
constexpr Index kPathLength = 10;

struct Outcome {
  double items = 0;  // Problems solved, or rows computed.
  SolverCounts counts;
  double worst_gap = kNone;
  double unconverged = kNone;
  double best_loss = kNone;
};

std::vector<Split> interleaved_folds(Index rows) {
  std::vector<Split> splits(kFolds);
  for (Index fold = 0; fold < kFolds; ++fold) {
    for (Index row = 0; row < rows; ++row) {
      (row % kFolds == fold ? splits[fold].validation : splits[fold].train).push_back(row);
    }
  }
  return splits;
}

Vector geometric(double first, double last) {
  Vector values(kPathLength);
  for (Index i = 0; i < kPathLength; ++i) {
    values[i] = first * std::pow(last / first, static_cast<double>(i) / (kPathLength - 1));
  }
  return values;
}

// `best_loss` is the mean over the scored levels of each one's least validation loss.
Outcome summarize(const std::vector<Score>& scores, const SolverCounts& counts) {
  Outcome outcome{static_cast<double>(kFolds * scores.size()), counts, 0, 0, 0};
  std::map<Index, double> least;
  for (const Score& score : scores) {
    outcome.worst_gap = std::max(outcome.worst_gap, score.gap);
    outcome.unconverged += score.converged ? 0 : 1;
    double& loss = least.try_emplace(score.level, score.mean_loss).first->second;
    loss = std::min(loss, score.mean_loss);
  }
  for (const auto& level : least) {
    outcome.best_loss += level.second / static_cast<double>(least.size());
  }
  return outcome;
}

class Jobs {
 public:
  Jobs(const Task& task, const Options& options)
      : task_(task),
        options_(options),
        team_(options.threads),
        gram_(task.points, task.kernel, options.width),
        splits_(interleaved_folds(task.points.rows)),
        lams_(geometric(1e4 * options.lam, options.lam)) {}

  Outcome rows() {
    const Index count = std::min<Index>(gram_.size(), 2048);
    values_.reshape(count, gram_.size());
    team_.run_blocks(count, 64, [&](Index first, Index size) {
      gram_.rows(first, values_.view().slice(first, size));
    });
    return {static_cast<double>(count), {}};
  }

  Outcome solve() {
    Task one = task_;
    one.losses = {task_.losses[task_.losses.size() / 2]};
    const FinalFit fit = fit_levels(one, {{options_.lam, options_.width}}, team_);
    return {1, fit.counts, fit.models[0].gap, fit.models[0].converged ? 0.0 : 1.0};
  }

  // Both paths keep the kernel matrix and the factor; a cold one starts each λ from zero.
  Outcome path(bool warm) {
    Indices levels(task_.losses.size());
    for (Index i = 0; i < length(levels); ++i) levels[i] = i;
    Validator validator(task_, splits_, team_);
    validator.start_path(options_.width);
    for (const double lam : lams_) {
      if (!warm) validator.forget_warm_starts();
      validator.score(levels, lam, task_.accuracy, lam != lams_.back());
    }
    return summarize(validator.scores(), validator.counts());
  }

  Outcome grid() { return choose(lams_, geometric(4 * options_.width, options_.width / 4)); }
  Outcome search() { return choose({}, {}); }

  Outcome predict() {
    const Index levels = length(task_.losses);
    Matrix<double> coefs(levels, gram_.size());
    for (Index c = 0; c < levels; ++c) std::copy_n(task_.targets.data(), gram_.size(), coefs[c]);
    Matrix<double> out(levels, gram_.size());
    gram_.expand(task_.points, coefs.view(), out.view(), team_);
    return {static_cast<double>(gram_.size()), {}};
  }

 private:
  Outcome choose(const Vector& lams, const Vector& widths) {
    const Selection found = select(task_, options_.levels, splits_, lams, widths, team_);
    return summarize(found.scores, found.counts);
  }

  const Task& task_;
  const Options& options_;
  Team team_;
  Gram gram_;
  std::vector<Split> splits_;
  Vector lams_;
  Matrix<float> values_;
};

std::vector<Cell> as_row(const std::string& name, double seconds, const Outcome& outcome) {
  const SolverCounts& counts = outcome.counts;
  const auto read = static_cast<double>(counts.rows_read);
  const double hit_rate =
      read > 0 ? std::max(1 - static_cast<double>(counts.rows_computed) / read, 0.0) : kNone;
  const auto solved = [&](Index count) {
    return std::isnan(outcome.worst_gap) ? kNone : static_cast<double>(count);
  };
  return {name,
          seconds,
          outcome.items,
          solved(counts.smo_steps),
          solved(counts.sweep_iterations),
          solved(counts.factors),
          hit_rate,
          outcome.worst_gap,
          outcome.unconverged,
          outcome.best_loss};
}

}  // namespace

Table time_jobs(const Task& task, const Options& options) {
  Table table{"jobs",
              {"job", "seconds", "items", "smo_steps", "sweep_iterations", "factors", "cache_hits",
               "worst_gap", "unconverged", "best_loss"},
              {}};
  Jobs jobs(task, options);
  const auto time = [&](const std::string& part, const std::string& name, const auto& job) {
    if (!options.wants(part)) return;
    Outcome outcome;
    const double seconds = best_seconds([&] { outcome = job(); });
    table.rows.push_back(as_row(name, seconds, outcome));
  };
  time("rows", "kernel rows", [&] { return jobs.rows(); });
  time("solve", "one solve", [&] { return jobs.solve(); });
  time("paths", "warm path", [&] { return jobs.path(true); });
  time("paths", "cold path", [&] { return jobs.path(false); });
  time("grid", "grid", [&] { return jobs.grid(); });
  time("search", "pruned search", [&] { return jobs.search(); });
  time("predict", "prediction", [&] { return jobs.predict(); });
  return table;
}

}  // namespace kertile::bench
