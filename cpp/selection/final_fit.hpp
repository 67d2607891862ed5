#pragma once

#include "selection/task.hpp"

namespace kertile {

struct GridPoint {
  double lam;
  double width;
};

struct LevelModel {
  Vector coef;
  double intercept = 0;
  double gap = 0;
  Index iterations = 0;
  bool converged = false;
};

struct FinalFit {
  std::vector<LevelModel> models;
  SolverCounts counts;
};

// Fits each level on all the rows, at its own grid point.
FinalFit fit_levels(const Task& task, const std::vector<GridPoint>& chosen, Team& team);

}  // namespace kertile
