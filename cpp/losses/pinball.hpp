#pragma once

#include "losses/loss.hpp"

namespace kertile {

// τ r above zero and (τ - 1) r below. With a tube, at τ = ½, half the ε-insensitive loss.
inline Loss pinball(double level) { return {level, 1 - level, 0, 0, 0}; }

}  // namespace kertile
