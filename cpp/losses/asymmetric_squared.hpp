#pragma once

#include "losses/loss.hpp"

namespace kertile {

// τ r² above zero and (1 - τ) r² below.
inline Loss asymmetric_squared(double level) {
  return {kUnbounded, kUnbounded, 0.5 / level, 0.5 / (1 - level), 0};
}

}  // namespace kertile
