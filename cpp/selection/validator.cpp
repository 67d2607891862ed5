#include "selection/validator.hpp"

#include <cmath>
#include <stdexcept>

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

}  // namespace

Validator::Validator(const Task& task, const std::vector<Split>& splits, Team& team)
    : task_(task),
      splits_(splits),
      team_(team),
      folds_(make_folds(task, splits)),
      gram_(task.points, task.kernel),
      solver_(gram_, folds_, task.weights, task.solver, team) {}

double Validator::neighbours(double width) const {
  return mean_row_sum(Gram(task_.points, task_.kernel, width), reciprocal_weights(task_.weights));
}

void Validator::start_path(double width) {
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

std::pair<double, double> Validator::plain_and_tame_loss(const Problem& problem,
                                                         const Split& split) const {
  const Objective& objective = *problem.objective;
  const double wild = objective.residual_cap > 0 ? 20 * objective.residual_cap : HUGE_VAL;
  double plain = 0;
  double tame = 0;
  double total = 0;
  for (const Index row : split.validation) {
    const double fitted =
        std::min(std::max(problem.fitted.at(row), split.low - objective.intercept),
                 split.high - objective.intercept);
    const double weight = task_.weights[row];
    const double target = objective.centred(task_.targets[row]);
    plain += weight * loss_value(objective.loss, task_.targets[row] - objective.intercept - fitted);
    tame += weight * (loss_value(objective.loss, target - fitted) -
                      loss_value(objective.loss, target - std::clamp(target, -wild, wild)));
    total += weight;
  }
  return {plain / total, tame / total};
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

  const Accuracy rough{std::max(accuracy.tol, 0.05), accuracy.atol};
  std::vector<Score> scores(levels.size());
  team_.run(length(levels), [&](Index i) {
    Score score{levels[i], {lam, gram_.width()}, 0, 0, 0, 0, true, true};
    const auto count = static_cast<double>(splits_.size());
    Vector losses;
    for (const Problem& problem : problems_.at(levels[i])) {
      const auto [plain, tame] = plain_and_tame_loss(problem, splits_[losses.size()]);
      losses.push_back(plain);
      score.mean_loss += plain / count;
      score.tame_loss += tame / count;
      score.gap = std::max(score.gap, problem.gap);
      score.converged = score.converged && (accuracy.hasty || problem.meets(accuracy));
      score.usable = score.usable && (!accuracy.hasty || problem.meets(rough));
    }
    for (const double loss : losses) score.std_loss += std::pow(loss - score.mean_loss, 2) / count;
    score.std_loss = std::sqrt(score.std_loss);
    scores[i] = score;
  });
  scores_.insert(scores_.end(), scores.begin(), scores.end());
  return scores;
}

}  // namespace kertile
