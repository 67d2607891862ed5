#pragma once

#include <string>

#include "solvers/solver.hpp"

namespace kertile {

// The data and settings that selection and the final fit have in common.
struct Task {
  View<const double> points;
  Vector targets;
  Vector weights;  // Positive.
  std::string kernel;
  std::vector<Loss> losses;  // One for each level.
  bool fit_intercept = true;
  Accuracy accuracy;
  SolverSettings solver;
};

Indices all_rows(const Task& task);

// The total weight of each set of equal rows.
Vector distinct_weights(const Task& task);

// Poses the problems of one fold, from its training rows alone.
std::vector<Objective> pose(const Task& task, const Fold& fold, const Indices& levels);

// How many problems to hold at once: enough to share each pass over a factor, and few enough that
// their vectors stay small beside the data.
Index batch_size(const Task& task);

std::vector<Indices> in_parts(const Indices& levels, Index size);

}  // namespace kertile
