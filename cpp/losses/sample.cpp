#include "losses/sample.hpp"

#include <cmath>
#include <stdexcept>

namespace kertile {

Sample::Sample(const Vector& values, const Vector& weights) {
  for (Index i = 0; i < length(values); ++i) {
    if (!std::isfinite(values[i])) throw std::invalid_argument("a target is not finite");
    if (weights[i] > 0) entries_.emplace_back(values[i], weights[i]);
  }
  if (entries_.empty()) throw std::invalid_argument("no row has a positive weight");
  std::sort(entries_.begin(), entries_.end());
  for (const auto& entry : entries_) total_ += entry.second;
}

// Minus the derivative of the mean loss at `at`. Entries from `first_above` on pull upwards, which
// settles the side of those that sit on a kink. Rounding error counts as balance.
double Sample::pull(const Loss& loss, double at, Index first_above) const {
  double up = 0;
  double down = 0;
  for (Index i = 0; i < length(entries_); ++i) {
    const double side = i >= first_above ? 1 : -1;
    const double distance = std::abs(entries_[i].first - at);
    const double force =
        softness(loss, side) > 0 ? steepness(loss, side * distance) : slope(loss, side);
    (side > 0 ? up : down) += entries_[i].second * force;
  }
  return std::abs(up - down) <= 1e-12 * (up + down) ? 0 : (up - down) / total_;
}

double Sample::best_constant(const Loss& loss) const {
  Loss plain = loss;
  plain.tube = 0;
  Index low = 0;
  for (Index high = length(entries_) - 1; low < high;) {
    const Index middle = (low + high) / 2;
    if (pull(plain, entries_[middle].first, middle + 1) <= 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  double right = entries_[low].first;
  const double pull_right = pull(plain, right, low);
  if (low == 0 || pull_right >= 0) return right;
  double left = entries_[low - 1].first;
  if (std::min(loss.slope_above, loss.slope_below) >= kUnbounded) {  // The derivative is linear.
    const double pull_left = pull(plain, left, low);
    return left + (right - left) * (pull_left / (pull_left - pull_right));
  }
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = left / 2 + right / 2;
    (pull(plain, middle, low) > 0 ? left : right) = middle;
  }
  return right;
}

}  // namespace kertile
