#include "selection/final_fit.hpp"

#include <map>

namespace kertile {

FinalFit fit_levels(const Task& task, const std::vector<GridPoint>& chosen, Team& team) {
  const std::vector<Fold> folds = {Fold(task.weights, all_rows(task))};
  Gram gram(task.points, task.kernel);
  Solver solver(gram, folds, task.weights, task.solver, team);

  std::map<double, std::map<double, Indices, std::greater<>>> levels_by_width;
  for (Index level = 0; level < length(chosen); ++level) {
    levels_by_width[chosen[level].width][chosen[level].lam].push_back(level);
  }
  Accuracy accuracy = task.accuracy;
  accuracy.sparse = task.losses.front().tube > 0;
  std::vector<LevelModel> models(chosen.size());
  const auto fit = [&](const Indices& levels, double lam) {
    const std::vector<Objective> objectives = pose(task, folds[0], levels);
    std::vector<Problem> problems(objectives.begin(), objectives.end());
    solver.solve(batch_of(problems), lam, accuracy, false);
    for (Index i = 0; i < length(levels); ++i) {
      Problem& problem = problems[i];
      models[levels[i]] = {std::move(problem.coef), objectives[i].intercept, problem.gap,
                           problem.iterations(), problem.meets(accuracy)};
    }
  };
  for (const auto& [width, levels_by_lam] : levels_by_width) {
    solver.set_width(width);
    for (const auto& [lam, levels] : levels_by_lam) {
      for (const Indices& part : in_parts(levels, batch_size(task))) fit(part, lam);
    }
  }
  return {std::move(models), solver.counts()};
}

}  // namespace kertile
