// Prediction from a kernel expansion. The same pass over the kernel values finds each query's
// nearest points, with the distance ½ k(x, x) + ½ k(x', x') - k(x, x').
#pragma once

#include "ridge/covariance.hpp"

namespace kertile {

// Each has a row for each query.
struct Expansion {
  double* values;
  View<Index> neighbours;  // Nearest first, and -1 once the points have run out.
  View<double> distances;  // Infinite from then on.
};

// A point is no neighbour of a query in the same fold.
void expand_near(View<const double> queries, const Indices& query_folds,
                 const Covariance& covariance, const Vector& coef, const Indices& point_folds,
                 const Expansion& out, Team& team);

}  // namespace kertile
