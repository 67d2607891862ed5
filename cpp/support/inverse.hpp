#pragma once

#include <optional>

#include "support/team.hpp"

namespace kertile {

// Replaces a symmetric positive definite matrix, given by its lower triangle, with its whole
// inverse, in n³ operations. Returns the log-determinant of the input, or nothing (and leaves the
// matrix spoilt) if it is not positive definite at this precision.
template <class T>
std::optional<double> invert_spd(View<T> matrix, Team& team);

// The same, but leaves the upper triangular U for which U Uᵀ is the inverse, in ⅔ n³ operations.
// False if the matrix is not positive definite.
bool invert_to_root(View<double> matrix, Team& team);

}  // namespace kertile
