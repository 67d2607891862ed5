#include "selection/final_fit.hpp"

#include <map>
#include <mutex>

namespace kertile {
namespace {

// Levels that are solved together.
struct Part {
  GridPoint point;
  Indices levels;
};

std::vector<Part> parts_of(const Task& task, const std::vector<GridPoint>& chosen) {
  std::map<std::pair<double, double>, Indices> levels_at;
  for (Index level = 0; level < length(chosen); ++level) {
    levels_at[{chosen[level].lam, chosen[level].width}].push_back(level);
  }
  std::vector<Part> parts;  // The smallest λ, which takes longest, comes first.
  for (const auto& [point, levels] : levels_at) {
    for (Indices& some : in_parts(levels, batch_size(task))) {
      parts.push_back({{point.first, point.second}, std::move(some)});
    }
  }
  return parts;
}

}  // namespace

FinalFit fit_levels(const Task& task, const std::vector<GridPoint>& chosen, Team& team) {
  const std::vector<Fold> folds = {Fold(task.weights, all_rows(task))};
  const std::vector<Part> parts = parts_of(task, chosen);
  Accuracy accuracy = task.accuracy;
  accuracy.sparse = task.losses.front().tube > 0;
  // Parts run side by side only as far as each still has room for its kernel matrix and a factor.
  const double ample = 16 * std::pow(static_cast<double>(task.points.rows), 2);
  const auto together = static_cast<Index>(
      std::clamp(task.solver.cache_bytes / ample, 1.0, static_cast<double>(parts.size())));
  SolverSettings settings = task.solver;
  settings.cache_bytes /= static_cast<double>(together);

  FinalFit fit{std::vector<LevelModel>(chosen.size()), {}};
  std::mutex mutex;
  const auto fit_part = [&](const Part& part) {
    Gram gram(task.points, task.kernel);
    Solver solver(gram, folds, task.weights, settings, team);
    solver.set_width(part.point.width);
    const std::vector<Objective> objectives = pose(task, folds[0], part.levels);
    std::vector<Problem> problems(objectives.begin(), objectives.end());
    solver.solve(batch_of(problems), part.point.lam, accuracy, false);
    for (Index i = 0; i < length(problems); ++i) {
      Problem& problem = problems[i];
      fit.models[part.levels[i]] = {std::move(problem.coef), objectives[i].intercept, problem.gap,
                                    problem.iterations(), problem.meets(accuracy)};
    }
    const std::scoped_lock lock(mutex);
    fit.counts += solver.counts();
  };
  for (Index first = 0; first < length(parts); first += together) {
    team.run_large(std::min(together, length(parts) - first),
                   [&](Index i) { fit_part(parts[first + i]); });
  }
  return fit;
}

}  // namespace kertile
