#pragma once

#include "selection/final_fit.hpp"

namespace kertile {

// Where the automatic search starts. It follows the units of the points and of the targets, and
// is the same for a row of weight k as for k copies of it.
GridPoint lattice_origin(const Task& task);

}  // namespace kertile
