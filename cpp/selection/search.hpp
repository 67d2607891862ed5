// Chooses λ and the width for each level, by the mean validation loss (see choice.hpp).
//
// An axis is a list, all of which is solved, or else (an empty list) a geometric lattice, of which
// the search solves only what it needs. Widths go from coarse to fine until each level's best has
// no promising neighbour. At each width, λ falls from just above the best so far until the loss
// has clearly turned. All levels share every solve's kernel matrix and factor. On many rows, a
// move must also promise enough to be worth its time.
#pragma once

#include "selection/validator.hpp"

namespace kertile {

struct Selection {
  std::vector<GridPoint> chosen;  // For each level.
  std::vector<Score> scores;
  SolverCounts counts;
};

// `levels` holds the level of each of the task's losses, in ascending order. With a lattice and
// many levels, a few are searched and each of the rest takes the choice of the nearest.
Selection select(const Task& task, const Vector& levels, const std::vector<Split>& splits,
                 const Vector& lams, const Vector& widths, Team& team);

}  // namespace kertile
