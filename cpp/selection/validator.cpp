#include "selection/validator.hpp"

#include <cmath>
#include <iterator>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace kertile {
namespace {

std::vector<Fold> make_folds(const Task& task, const std::vector<Split>& splits) {
  if (splits.empty()) throw std::invalid_argument("selection needs at least one split");
  std::vector<Fold> folds;
  for (const Split& split : splits) {
    if (split.validation.empty()) throw std::invalid_argument("a split has no validation rows");
    folds.emplace_back(task.weights, split.train);
  }
  return folds;
}

Vector validation_shares(const Task& task, const std::vector<Split>& splits) {
  Vector shares;
  for (const Split& split : splits) {
    double total = 0;
    for (const Index row : split.validation) total += task.weights.at(row);
    total *= static_cast<double>(splits.size());
    for (const Index row : split.validation) shares.push_back(task.weights[row] / total);
  }
  return shares;
}

double count_effective_rows(const Task& task, const std::vector<Split>& splits) {
  std::vector<bool> seen(task.weights.size());
  double validated = 0;
  for (const Split& split : splits) {
    for (const Index row : split.validation) {
      if (!seen[row]) validated += task.weights[row];
      seen[row] = true;
    }
  }
  const Vector weights = distinct_weights(task);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  return validated * total /
         std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

struct RowLoss {
  double plain;
  double tame;
};

RowLoss row_loss(const Problem& problem, const Split& split, double value, Index row) {
  const Objective& objective = *problem.objective;
  const double wild = objective.residual_cap > 0 ? 20 * objective.residual_cap : HUGE_VAL;
  const double fitted = std::min(std::max(problem.fitted[row], split.low - objective.intercept),
                                 split.high - objective.intercept);
  const double target = objective.centred(value);
  return {loss_value(objective.loss, value - objective.intercept - fitted),
          loss_value(objective.loss, target - fitted) -
              loss_value(objective.loss, target - std::clamp(target, -wild, wild))};
}

}  // namespace

Validator::Validator(const Task& task, const std::vector<Split>& splits, Team& team)
    : task_(task),
      splits_(splits),
      team_(team),
      folds_(make_folds(task, splits)),
      shares_(validation_shares(task, splits)),
      effective_rows_(count_effective_rows(task, splits)),
      gram_(task.points, task.kernel),
      solver_(gram_, folds_, task.weights, task.solver, team) {}

double Validator::neighbours(double width) const {
  return mean_row_sum(Gram(task_.points, task_.kernel, width), reciprocal_weights(task_.weights));
}

void Validator::start_path(double width) {
  const double last = std::exchange(width_, width);
  if (width == last) return;
  // A much narrower kernel leaves residuals that are too small, and so would mislead the sweep.
  if (width > 2 * last) forget_warm_starts();
  for (auto& [level, problems] : problems_) {
    for (Problem& problem : problems) problem.restart();
  }
  solver_.set_width(width);
}

void Validator::pose_missing(const Indices& levels) {
  Indices missing;
  for (const Index level : levels) {
    if (objectives_.count(level) == 0) missing.push_back(level);
  }
  if (missing.empty()) return;
  for (auto entry = objectives_.begin(); entry != objectives_.end();) {
    const bool in_use = problems_.count(entry->first) > 0 ||
                        std::find(levels.begin(), levels.end(), entry->first) != levels.end();
    entry = in_use ? std::next(entry) : objectives_.erase(entry);
  }
  std::vector<std::vector<Objective>> posed(folds_.size());
  team_.run(length(folds_), [&](Index fold) { posed[fold] = pose(task_, folds_[fold], missing); });
  for (auto& of_fold : posed) {
    for (Index i = 0; i < length(missing); ++i) {
      objectives_[missing[i]].push_back(std::move(of_fold[i]));
    }
  }
}

Score Validator::judge_level(Index level, double lam, const Accuracy& accuracy) const {
  const Accuracy rough{std::max(accuracy.tol, 0.05), accuracy.atol};
  Score score{level, {lam, gram_.width()}, 0, 0, 0, 0, true, true};
  const auto count = static_cast<double>(splits_.size());
  const bool by_row = accuracy.hasty && is_boxed(task_.losses[level]);
  auto share = shares_.begin();
  Vector losses;
  for (const Problem& problem : problems_.at(level)) {
    const Split& split = splits_[losses.size()];
    double plain = 0;
    for (const Index row : split.validation) {
      const RowLoss loss = row_loss(problem, split, task_.targets[row], row);
      plain += *share * loss.plain;
      score.tame_loss += *share++ * loss.tame;
      if (by_row) score.row_losses.push_back(loss.tame);
    }
    losses.push_back(plain * count);
    score.mean_loss += plain;
    if (by_row) {
      for (const Index row : split.train) {
        const double weight = problem.objective->fold->share[row] / count;
        score.training_loss += weight * row_loss(problem, split, task_.targets[row], row).tame;
      }
    }
    score.gap = std::max(score.gap, problem.gap);
    score.converged = score.converged && (accuracy.hasty || problem.meets(accuracy));
    score.usable = score.usable && (!accuracy.hasty || problem.meets(rough));
  }
  for (const double loss : losses) score.std_loss += std::pow(loss - score.mean_loss, 2) / count;
  score.std_loss = std::sqrt(score.std_loss);
  return score;
}

double Validator::standard_error(const Score& a, const Score& b) const {
  const double mean = a.tame_loss - b.tame_loss;
  double variance = 0;
  for (Index i = 0; i < length(shares_); ++i) {
    variance += shares_[i] * std::pow(a.row_losses[i] - b.row_losses[i] - mean, 2);
  }
  return std::sqrt(variance / effective_rows_);
}

std::vector<Score> Validator::score(const Indices& levels, double lam, const Accuracy& accuracy,
                                    bool on_path) {
  pose_missing(levels);
  Batch batch;
  for (const Index level : levels) {
    const std::vector<Objective>& objectives = objectives_[level];
    auto& problems =
        problems_.try_emplace(level, objectives.begin(), objectives.end()).first->second;
    for (Problem& problem : problems) batch.push_back(&problem);
  }
  solver_.solve(batch, lam, accuracy, on_path);

  std::vector<Score> scores(levels.size());
  team_.run(length(levels), [&](Index i) { scores[i] = judge_level(levels[i], lam, accuracy); });
  for (const Score& score : scores) {
    const auto [entry, is_new] =
        places_.try_emplace({score.level, lam, gram_.width()}, scores_.size());
    if (is_new) scores_.emplace_back();
    scores_[entry->second] = score;
  }
  return scores;
}

}  // namespace kertile
