#include "selection/task.hpp"

#include <cmath>
#include <numeric>

#include "losses/sample.hpp"

namespace kertile {

Indices all_rows(const Task& task) {
  Indices rows(task.targets.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Vector distinct_weights(const Task& task) {
  const auto precedes = [&](Index a, Index b) {
    if (task.targets[a] != task.targets[b]) return task.targets[a] < task.targets[b];
    const View<const double> points = task.points;
    return std::lexicographical_compare(points[a], points[a + 1], points[b], points[b + 1]);
  };
  Indices rows = all_rows(task);
  std::sort(rows.begin(), rows.end(), precedes);
  Vector weights;
  for (Index i = 0; i < length(rows); ++i) {
    if (i == 0 || precedes(rows[i - 1], rows[i])) weights.push_back(0);
    weights.back() += task.weights[rows[i]];
  }
  return weights;
}

std::vector<Objective> pose(const Task& task, const Fold& fold, const Indices& levels) {
  const Sample sample(task.targets, fold.share);
  const Spread spread = robust_spread(task.targets, fold.share);
  std::vector<Objective> objectives;
  for (const Index level : levels) {
    const Loss& loss = task.losses[level];
    const double intercept = task.fit_intercept ? sample.best_constant(loss) : 0;
    Objective objective{&fold, loss, intercept,
                        5 * spread.distance + std::abs(intercept - spread.median)};
    objective.target.resize(task.targets.size());
    double largest = 0;
    for (Index i = 0; i < length(task.targets); ++i) {
      objective.target[i] = fold.share[i] > 0 ? objective.centred(task.targets[i]) : 0;
      largest = std::max(largest, std::abs(objective.target[i]));
    }
    objective.fits_single = largest < 1e12 && objective.residual_cap > 1e-10;
    objectives.push_back(std::move(objective));
  }
  return objectives;
}

std::vector<Indices> in_parts(const Indices& levels, Index size) {
  std::vector<Indices> parts(blocks_of(length(levels), size));
  for (Index i = 0; i < length(levels); ++i) parts[i / size].push_back(levels[i]);
  return parts;
}

Index batch_size(const Task& task) {
  return std::clamp<Index>(1'000'000 / length(task.targets), 1, 128);
}

}  // namespace kertile
