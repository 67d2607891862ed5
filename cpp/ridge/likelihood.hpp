// Minus the log marginal likelihood of a Gaussian process, ½ yᵀC⁻¹y + ½ log det C, summed over
// blocks of rows as if they were independent. Its derivative with respect to C is
// ½ (C⁻¹ - aaᵀ) with a = C⁻¹y, from which all gradients follow.
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

struct Likelihood {
  double value = 0;
  Vector amplitude_slopes;
  Vector coef;       // a, which is also the gradient with respect to y.
  Vector precision;  // The diagonal of C⁻¹.
};

// Block b is the rows from bounds[b] up to bounds[b + 1]. `point_slopes` has the points' shape.
Likelihood block_likelihood(const Observations& rows, const std::vector<Term>& terms,
                            const Indices& bounds, View<double> point_slopes, Team& team);

}  // namespace kertile
