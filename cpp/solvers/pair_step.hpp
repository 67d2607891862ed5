// The exact maximum of the dual over two coefficients, the others held fixed.
#pragma once

#include <array>

#include "losses/loss.hpp"

namespace kertile {

struct Coordinate {
  double coef;
  double residual;
  double cost;
};

// The two new coefficients, given their kernel value. Identical points (a value of 1) are safe.
std::array<double, 2> pair_step(const Loss& loss, const std::array<Coordinate, 2>& pair,
                                double kernel);

}  // namespace kertile
