// The Gaussian process of series/process.hpp, exactly, in time proportional to the rows: Kalman's
// filter, and de Jong's smoother for the held-out values and the likelihood's gradient.
#pragma once

#include "series/process.hpp"
#include "support/team.hpp"

namespace kertile {

// Independent series of one process. Series s is the rows from bounds[s] up to bounds[s + 1].
struct Series {
  std::vector<State> states;
  const double* times;          // Of each moment, from 0 on,
  View<const double> loadings;  // and the states' weights then.
  const Index* moments;         // Of each row.
  const double* values;
  const double* noise;  // A variance. Where it is infinite, the row only asks for an estimate.
  Indices bounds;
};

// For each row, of its value without the noise.
struct Estimates {
  double* mean;
  double* variance;
};

struct Evidence {
  double value;     // Minus the log likelihood, but for a constant,
  Vector by_start;  // and its derivatives for each state.
  Vector by_diffusion;
};

// Estimates each row from all the others in its series. The rows are in the order of their times.
Evidence smooth(const Series& series, const Estimates& out, Team& team);

// Estimates each row from those before it. None of those with a value may be later than the row.
// `beliefs` has a row for each series, which it goes on from and ends with: the time, the states'
// means, and their covariance. At time 0 that is the prior, whatever the row holds.
void forecast(const Series& series, View<double> beliefs, const Estimates& out, Team& team);

}  // namespace kertile
