// Weighted least squares with a kernel, a = C⁻¹y, and its exact validation residuals. A model that
// is fitted without the rows v misses them by (C⁻¹[v, v])⁻¹ a[v].
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

struct RidgeFit {
  Vector coef;
  Vector residual;   // Of each row, from the model without its fold.
  Vector precision;  // The diagonal of C⁻¹.
  Vector explained;  // zᵀC⁻¹z for each probe z, summed over the blocks.
};

// Block b is the rows from bounds[b] up to bounds[b + 1], and is fitted on its own. Rows with the
// same number in `folds` are held out together. Each column of `probes` is a probe.
RidgeFit fit_ridge(const Observations& rows, const std::vector<Term>& terms, const Indices& bounds,
                   const Indices& folds, View<const double> probes, Team& team);

}  // namespace kertile
