#pragma once

#include <vector>

#include "losses/loss.hpp"
#include "support/matrix.hpp"

namespace kertile {

// A weighted sample, sorted once so that it can answer for many losses.
class Sample {
 public:
  // Values of weight zero are left out. Throws std::invalid_argument if none remains.
  Sample(const double* values, const double* weights, Index size);
  Sample(const Vector& values, const Vector& weights)
      : Sample(values.data(), weights.data(), length(values)) {}

  // The smallest constant of least loss, the tube aside: the quantile by the inverted
  // distribution function, or the expectile.
  double best_constant(const Loss& loss) const;

  // The mean of the quantiles between two levels, which is continuous in the weights.
  double mean_quantile(double low, double high) const;

 private:
  // Sums over the entries on one side of an entry, without it. They have no terms to cancel.
  struct Side {
    double weight = 0;
    double distance = 0;  // Weighted.
  };
  struct Entry {
    double value;
    double weight;
    Side below;
    Side above;
  };

  double pull(const Loss& loss, double at, Index first_above) const;

  std::vector<Entry> entries_;
  double total_ = 0;
};

}  // namespace kertile
