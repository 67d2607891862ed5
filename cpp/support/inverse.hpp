#pragma once

#include <optional>

#include "support/team.hpp"

namespace kertile {

// Replaces a symmetric positive definite matrix, given by its lower triangle, with its whole
// inverse, in n³ operations. Returns the log-determinant of the input, or nothing (and leaves the
// matrix spoilt) if it is not positive definite at this precision.
template <class T>
std::optional<double> invert_spd(View<T> matrix, Team& team);

}  // namespace kertile
