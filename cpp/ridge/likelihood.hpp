// Minus the log marginal likelihood of a Gaussian process, ½ yᵀC⁻¹y + ½ log det C, summed over
// blocks of rows as if they were independent. To it is added, with a weight e[i] for each row,
// minus the log density of y[i] given the block's other rows: ½ a[i]² / b[i] - ½ log b[i], where a
// = C⁻¹y and b is the diagonal of C⁻¹ (Rasmussen and Williams 2006, section 5.4). Constants are
// left out.
//
// The derivative with respect to C is ½ (C⁻¹ - aaᵀ + C⁻¹ D C⁻¹ - gaᵀ - agᵀ), with r = a / b,
// g = C⁻¹(e r) and D = diag(e r² + e / b). All gradients follow from it.
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

struct Likelihood {
  double value = 0;
  Vector amplitude_slopes;
  Vector target_slopes;
  Vector noise_slopes;
};

// Block b is the rows from bounds[b] up to bounds[b + 1]. `point_slopes` has the points' shape.
// `emphasis` holds the weights e, or is empty for none.
Likelihood block_likelihood(const Observations& rows, const Vector& emphasis,
                            const std::vector<Term>& terms, const Indices& bounds,
                            View<double> point_slopes, Team& team);

}  // namespace kertile
