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

  // The midpoint of all the quantiles at this level, which mirrors with the values.
  double mid_quantile(double level) const;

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

  Index first_without_pull(const Loss& loss, bool pushed) const;
  double pull(const Loss& loss, double at, Index first_above) const;

  std::vector<Entry> entries_;
  double total_ = 0;
};

// Where a sample lies, and how widely. It ignores values at the median, which may be most of them.
struct Spread {
  double median;
  double distance;  // Four in five of the values that differ from the median are this near it.
  double scale;     // Their mean distance, capped at that, in units of a normal deviation.
};

// Both lengths are 0 for a constant sample.
Spread robust_spread(const Vector& values, const Vector& weights);

}  // namespace kertile
