// The posterior variance of the function at a query, k(x, x) - kᵀ(K + noise)⁻¹k, given only the
// query's nearest points. The exact one would need the whole factor, and n² work for each query.
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

// Row q of `neighbours` has the points to condition query q on; a negative number is none. Every
// coordinate is first multiplied by its `scales`, which tells a linear term what all the other
// points have taught it. `noise` has a variance for each point, and `out` one for each query.
void local_variance(View<const double> queries, View<const Index> neighbours,
                    View<const double> points, const Vector& noise, const Vector& scales,
                    const std::vector<Term>& terms, double* out, Team& team);

}  // namespace kertile
