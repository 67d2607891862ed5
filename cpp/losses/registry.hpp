#pragma once

#include <string>

#include "losses/loss.hpp"

namespace kertile {

// Throws std::invalid_argument for an unknown name, a level outside (0, 1) or a negative tube.
Loss make_loss(const std::string& name, double level, double tube = 0);

}  // namespace kertile
