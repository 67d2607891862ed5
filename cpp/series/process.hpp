// Kernel terms in time, as the states of a linear stochastic differential equation:
//
//   d state = (-rate × state + the states that feed it) dt + √diffusion dW.
//
// A state alone is a constant, a Brownian motion or an Ornstein-Uhlenbeck process. One that feeds
// another is its slope, which makes a trend or a smooth process. A series is a weighted sum of the
// states; with a sine and a cosine as weights, two states are a season that drifts.
#pragma once

#include "support/matrix.hpp"

namespace kertile {

struct State {
  double rate;
  double start;  // The variance at time 0.
  double diffusion;
  Index feeds;  // An earlier state with no higher a rate, which feeds none; or kFeedsNone.
};

constexpr Index kFeedsNone = -1;

// What the passing of some time does: states ← T states + noise of covariance Q.
class Transition {
 public:
  explicit Transition(const std::vector<State>& states);

  // Costs nothing if the gap is the last one again, as it is in evenly spaced series.
  void span(double gap);

  void forward(double* mean) const;              // T mean
  void backward(double* weights) const;          // Tᵀ weights
  void forward(View<double> covariance) const;   // T covariance Tᵀ + Q
  void backward(View<double> curvature) const;   // Tᵀ curvature T
  double variance(const double* weights) const;  // weightsᵀ Q weights

  // Adds the derivative of ½ trace((curvature - slope slopeᵀ) Q) by each state's diffusion.
  void add_slopes(View<const double> curvature, const double* slope, double* out) const;

 private:
  // Of one state, for a diffusion of 1.
  struct Step {
    double decay = 1;
    double carry = 0;   // Of the state into the one that it feeds.
    double own = 0;     // The variance that it gains,
    double fed = 0;     // that which it gives the other,
    double common = 0;  // and their covariance.
  };

  const std::vector<State>& states_;
  std::vector<Step> steps_;
  Index moving_ = 0;  // T is the identity on the states from this one on.
  double gap_ = 0;
};

}  // namespace kertile
