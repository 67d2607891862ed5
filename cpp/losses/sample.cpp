#include "losses/sample.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "losses/pinball.hpp"

namespace kertile {

Sample::Sample(const double* values, const double* weights, Index size) {
  std::vector<std::pair<double, double>> pairs;
  pairs.reserve(size);
  for (Index i = 0; i < size; ++i) {
    if (!std::isfinite(values[i])) throw std::invalid_argument("a target is not finite");
    if (weights[i] > 0) pairs.emplace_back(values[i], weights[i]);
  }
  if (pairs.empty()) throw std::invalid_argument("no row has a positive weight");
  std::sort(pairs.begin(), pairs.end());
  entries_.reserve(pairs.size());
  for (const auto& [value, weight] : pairs) entries_.push_back({value, weight, {}, {}});
  const auto extend = [](const Entry& from, const Side& side, const Entry& to) {
    const double weight = side.weight + from.weight;
    return Side{weight, side.distance + weight * std::abs(to.value - from.value)};
  };
  for (Index up = 1, down = length(entries_) - 2; down >= 0; ++up, --down) {
    entries_[up].below = extend(entries_[up - 1], entries_[up - 1].below, entries_[up]);
    entries_[down].above = extend(entries_[down + 1], entries_[down + 1].above, entries_[down]);
  }
  total_ = entries_.back().below.weight + entries_.back().weight;
}

// Minus the derivative of the mean loss at `at`. Entries from `first_above` on pull upwards, which
// settles the side of those that sit on a kink. Rounding error counts as balance.
double Sample::pull(const Loss& loss, double at, Index first_above) const {
  const auto force = [&](Index nearest, Index step, Side Entry::* beyond) {
    if (nearest < 0 || nearest >= length(entries_)) return 0.0;
    const auto side = static_cast<double>(step);
    const Entry& entry = entries_[nearest];
    const double weight = entry.weight + (entry.*beyond).weight;
    if (softness(loss, side) == 0) return weight * slope(loss, side);
    if (slope(loss, side) >= kUnbounded) {
      const double distance = (entry.*beyond).distance + weight * std::abs(entry.value - at);
      return distance / softness(loss, side);
    }
    double sum = 0;
    for (Index i = nearest; i >= 0 && i < length(entries_); i += step) {
      sum += entries_[i].weight * steepness(loss, side * std::abs(entries_[i].value - at));
    }
    return sum;
  };
  const double up = force(first_above, 1, &Entry::above);
  const double down = force(first_above - 1, -1, &Entry::below);
  return std::abs(up - down) <= 1e-12 * (up + down) ? 0 : (up - down) / total_;
}

double Sample::mean_quantile(double low, double high) const {
  const auto reaching = [&](double level) {
    return std::partition_point(entries_.begin(), entries_.end() - 1, [&](const Entry& entry) {
      return entry.below.weight + entry.weight < level * total_;
    });
  };
  const auto first = reaching(low);
  const auto last = reaching(high);
  if (first == last) return first->value;  // The levels may be equal after rounding.
  double excess = 0;
  for (auto entry = first + 1; entry <= last; ++entry) {
    excess += (entry->value - (entry - 1)->value) * (high - entry->below.weight / total_);
  }
  return first->value + excess / (high - low);
}

// The first entry beyond which the loss stops falling, or if `pushed`, starts to rise.
Index Sample::first_without_pull(const Loss& loss, bool pushed) const {
  Index low = 0;
  for (Index high = length(entries_) - 1; low < high;) {
    const Index middle = (low + high) / 2;
    const double force = pull(loss, entries_[middle].value, middle + 1);
    if (pushed ? force < 0 : force <= 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

double Sample::mid_quantile(double level) const {
  const double lower = entries_[first_without_pull(pinball(level), false)].value;
  const double upper = entries_[first_without_pull(pinball(level), true)].value;
  return lower == upper ? lower : lower / 2 + upper / 2;
}

double Sample::best_constant(const Loss& loss) const {
  Loss plain = loss;
  plain.tube = 0;
  const Index low = first_without_pull(plain, false);
  double right = entries_[low].value;
  const double pull_right = pull(plain, right, low);
  if (low == 0 || pull_right >= 0) return right;
  double left = entries_[low - 1].value;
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

Spread robust_spread(const Vector& values, const Vector& weights) {
  constexpr double kNormalHalves = 2.85;  // A normal deviation, over the capped mean half distance.
  const double median = Sample(values, weights).mid_quantile(0.5);
  Vector halves(values.size());  // Whole distances could overflow.
  Vector shares(values.size());
  double total = 0;
  for (Index i = 0; i < length(values); ++i) {
    halves[i] = std::abs(values[i] / 2 - median / 2);
    shares[i] = halves[i] > 0 ? weights[i] : 0;
    total += shares[i];
  }
  if (total == 0) return {median, 0, 0};
  const double cap = Sample(halves, shares).mid_quantile(0.8);
  double capped = 0;
  for (Index i = 0; i < length(values); ++i) capped += std::min(halves[i], cap) / cap * shares[i];
  return {median, 2 * cap, kNormalHalves * (capped / total) * cap};
}

}  // namespace kertile
