#include "series/process.hpp"

#include <cmath>

#include "simd/dispatch.hpp"

namespace kertile {
namespace {

// ∫ exp(-rate t) dt, from 0 to `gap`.
double faded(double rate, double gap) { return rate > 0 ? -std::expm1(-rate * gap) / rate : gap; }

// Products of decays would soon be denormal, which is many times slower.
double decay(double rate, double gap) { return rate * gap < 40 ? std::exp(-rate * gap) : 0; }

// Below this difference of two rates times the gap, rounding spoils the exact formulas by more
// than their leading terms are off.
constexpr double kShortGap = 1e-4;

// Gaps that differ by less than this share are equal but for the rounding of the times.
constexpr double kSameGap = 1e-9;

}  // namespace

Transition::Transition(const std::vector<State>& states) : states_(states), steps_(states.size()) {
  for (Index j = 0; j < length(states); ++j) {
    if (states[j].rate > 0 || states[j].feeds != kFeedsNone) moving_ = j + 1;
  }
}

void Transition::span(double gap) {
  if (std::abs(gap - gap_) <= kSameGap * gap) return;
  gap_ = gap;
  for (Index j = 0; j < length(states_); ++j) {
    const double rate = states_[j].rate;
    Step& step = steps_[j];
    step = {j < moving_ ? decay(rate, gap) : 1, 0, faded(2 * rate, gap), 0, 0};
    if (states_[j].feeds == kFeedsNone) continue;
    const double slower = states_[states_[j].feeds].rate;
    const double excess = rate - slower;
    step.carry = decay(slower, gap) * faded(excess, gap);
    if (excess * gap < kShortGap) {
      step.common = gap * gap / 2;
      step.fed = gap * gap * gap / 3;
    } else {
      const double both = faded(rate + slower, gap);
      step.common = (both - step.own) / excess;
      step.fed = (faded(2 * slower, gap) - 2 * both + step.own) / (excess * excess);
    }
  }
}

void Transition::forward(double* mean) const {
  for (Index j = 0; j < moving_; ++j) {
    if (states_[j].feeds != kFeedsNone) mean[states_[j].feeds] += steps_[j].carry * mean[j];
    mean[j] *= steps_[j].decay;
  }
}

void Transition::backward(double* weights) const {
  for (Index j = moving_ - 1; j >= 0; --j) {
    weights[j] *= steps_[j].decay;
    if (states_[j].feeds != kFeedsNone) weights[j] += steps_[j].carry * weights[states_[j].feeds];
  }
}

namespace {

void scale_row(double* row, double factor, Index size) {
  for (Index i = 0; i < size; ++i) row[i] *= factor;
}

// Of a symmetric matrix whose first `count` rows have changed.
void mirror(View<double> matrix, Index count) {
  for (Index i = 1; i < matrix.rows; ++i) {
    for (Index j = 0; j < std::min(i, count); ++j) matrix[i][j] = matrix[j][i];
  }
}

}  // namespace

void Transition::forward(View<double> covariance) const {
  const Index size = covariance.cols;
  const auto add_row = typed_loops<double>().add_row;
  for (Index j = 0; j < moving_; ++j) {
    const Index fed = states_[j].feeds;
    if (fed != kFeedsNone) add_row(covariance[fed], steps_[j].carry, covariance[j], size);
    scale_row(covariance[j], steps_[j].decay, size);
  }
  for (Index j = 0; j < moving_; ++j) forward(covariance[j]);
  for (Index j = 0; j < size; ++j) {
    const auto& [rate, start, diffusion, fed] = states_[j];
    covariance[j][j] += diffusion * steps_[j].own;
    if (fed == kFeedsNone) continue;
    covariance[fed][fed] += diffusion * steps_[j].fed;
    covariance[fed][j] += diffusion * steps_[j].common;
  }
  mirror(covariance, moving_);
}

void Transition::backward(View<double> curvature) const {
  const Index size = curvature.cols;
  const auto add_row = typed_loops<double>().add_row;
  for (Index j = moving_ - 1; j >= 0; --j) {
    const Index fed = states_[j].feeds;
    scale_row(curvature[j], steps_[j].decay, size);
    if (fed != kFeedsNone) add_row(curvature[j], steps_[j].carry, curvature[fed], size);
  }
  for (Index j = 0; j < moving_; ++j) backward(curvature[j]);
  mirror(curvature, moving_);
}

double Transition::variance(const double* weights) const {
  double total = 0;
  for (Index j = 0; j < length(states_); ++j) {
    const Step& step = steps_[j];
    const double other = states_[j].feeds == kFeedsNone ? 0 : weights[states_[j].feeds];
    total +=
        states_[j].diffusion *
        (weights[j] * (step.own * weights[j] + 2 * step.common * other) + step.fed * other * other);
  }
  return total;
}

void Transition::add_slopes(View<const double> curvature, const double* slope, double* out) const {
  const auto pull = [&](Index i, Index j) { return (curvature[i][j] - slope[i] * slope[j]) / 2; };
  for (Index j = 0; j < length(states_); ++j) {
    const Index fed = states_[j].feeds;
    out[j] += steps_[j].own * pull(j, j);
    if (fed == kFeedsNone) continue;
    out[j] += 2 * steps_[j].common * pull(fed, j) + steps_[j].fed * pull(fed, fed);
  }
}

}  // namespace kertile
