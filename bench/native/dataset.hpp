#pragma once

#include <string>

#include "support/matrix.hpp"

namespace kertile::bench {

// Each feature and the target have mean 0 and deviation 1, or are all zero.
struct Dataset {
  Matrix<double> points;
  Vector targets;
};

// Uniform features, and a smooth target with noise of changing spread.
Dataset generate(Index rows, Index features);

// Reads the first `most_rows` rows of numbers, or all of them for 0. The target is last, commas,
// semicolons or tabs separate the fields, and a first line with any text in it is a header.
// Throws std::invalid_argument, which names the line at fault.
Dataset read_csv(const std::string& path, Index most_rows);

}  // namespace kertile::bench
