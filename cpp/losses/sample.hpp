#pragma once

#include <utility>
#include <vector>

#include "losses/loss.hpp"
#include "support/matrix.hpp"

namespace kertile {

// A weighted sample, sorted once so that it can answer for many losses.
class Sample {
 public:
  // Values of weight zero are left out. Throws std::invalid_argument if none remains.
  Sample(const Vector& values, const Vector& weights);

  // The smallest constant of least loss, the tube aside: the quantile by the inverted
  // distribution function, or the expectile.
  double best_constant(const Loss& loss) const;

 private:
  double pull(const Loss& loss, double at, Index first_above) const;

  std::vector<std::pair<double, double>> entries_;  // Value and weight.
  double total_ = 0;
};

}  // namespace kertile
