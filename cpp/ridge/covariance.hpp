// The kernel of the Regressors' centre: 1 + smooth × Matérn + rough × Manhattan. A point holds its
// coordinates for the Matérn kernel, and then as many for the Manhattan kernel.
#pragma once

#include "kernels/gram.hpp"

namespace kertile {

struct Amplitudes {
  double smooth;
  double rough;
  double group;  // Of the noise that the rows of a group have in common.
};

struct Mixture : Amplitudes {
  bool rounded;  // The rough kernel is a second Matérn one, whose curves have no corners.
};

// Targets that are a function's values plus noise.
struct Observations {
  View<const double> points;
  const double* targets;
  const double* noise;  // Each row's own variance.
  const Index* groups;

  Observations slice(Index first, Index count) const {
    return {points.slice(first, count), targets + first, noise + first, groups + first};
  }
};

template <class T>
View<T> smooth_half(View<T> points) {
  return points.block(0, 0, points.rows, points.cols / 2);
}

template <class T>
View<T> rough_half(View<T> points) {
  return points.block(0, points.cols / 2, points.rows, points.cols / 2);
}

class Covariance {
 public:
  // Rows are computed this many at a time, so that they stay in the processor's cache.
  static constexpr Index kStrip = 8;

  // `points` must outlive this object.
  Covariance(View<const double> points, Mixture mixture)
      : smooth_(smooth_half(points), "matern"),
        rough_(rough_half(points), mixture.rounded ? "matern" : "manhattan"),
        mixture_(mixture) {}

  Index size() const { return smooth_.size(); }
  double peak() const { return 1 + mixture_.smooth + mixture_.rough; }

  // The values between a strip of queries and the first out.cols points. `out` is padded.
  void evaluate(View<const double> queries, View<double> out, Matrix<double>& scratch) const;

  // The values between any number of queries and all points. `out` needs no padding.
  void fill(View<const double> queries, View<double> out, Team& team) const;

  // Returns Σ weights[i][j] k(i, j) for each of the two kernels, and puts the gradient of the whole
  // kernel's sum with respect to the points in `out`. `weights` is symmetric and padded.
  Amplitudes differentiate(View<const double> weights, View<double> out) const;

 private:
  Gram smooth_;
  Gram rough_;
  Mixture mixture_;
};

// With C the covariance of the targets y, noise included.
struct Posterior {
  Matrix<double> inverse;  // C⁻¹
  Vector coef;             // C⁻¹ y
  double log_determinant;  // Of C.
};

// Throws std::domain_error if C is not positive definite.
Posterior condition(const Observations& rows, Mixture mixture, Team& team);

}  // namespace kertile
