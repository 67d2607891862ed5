// Weighted least squares with a kernel, a = C⁻¹y, and its exact validation residuals. A model that
// is fitted without the rows v misses them by (C⁻¹[v, v])⁻¹ a[v].
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

struct RidgeFit {
  Vector coef;
  Vector residual;  // Of each row, from the model without its fold.
};

// Rows with the same number in `folds` are held out together.
RidgeFit fit_ridge(const Observations& rows, Mixture mixture, const Indices& folds, Team& team);

}  // namespace kertile
