// A loss as data. On each side of zero it is the convex conjugate of a piecewise quadratic:
//
//     L(r) = max over 0 ≤ s ≤ slope of  s (|r| - tube) - ½ softness s²
//
// so a row of cost C adds the dual term  g(a) = ½ softness a² / C + tube |a|  on |a| ≤ C slope.
// The functions are static because the files in simd/ include them: see simd/loops.cpp.
#pragma once

namespace kertile {

// The slope of a side whose dual coefficient has no bound.
constexpr double kUnbounded = 1e150;

struct Loss {
  double slope_above;  // "Above" is a positive residual, and a positive coefficient.
  double slope_below;
  double softness_above;
  double softness_below;
  double tube;
};

static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double smaller(double a, double b) { return a < b ? a : b; }
static inline double magnitude(double a) { return __builtin_fabs(a); }

// A denominator for a numerator that is zero wherever the true denominator is.
static inline double nonzero(double denominator) { return larger(denominator, 1e-290); }

static inline double softness(const Loss& loss, double side) {
  const double above = loss.softness_above;
  const double below = loss.softness_below;
  return side >= 0 ? above : below;
}

static inline double slope(const Loss& loss, double side) {
  const double above = loss.slope_above;
  const double below = loss.slope_below;
  return side >= 0 ? above : below;
}

// Whether the slope is bounded on both sides, which confines the dual coefficients to a box.
static inline bool is_boxed(const Loss& loss) {
  return larger(loss.slope_above, loss.slope_below) < kUnbounded;
}

static inline double beyond_tube(const Loss& loss, double residual) {
  return larger(magnitude(residual) - loss.tube, 0);
}

// |L'(residual)|.
static inline double steepness(const Loss& loss, double residual) {
  return smaller(beyond_tube(loss, residual) / nonzero(softness(loss, residual)),
                 slope(loss, residual));
}

static inline double loss_value(const Loss& loss, double residual) {
  const double s = steepness(loss, residual);
  return s * (beyond_tube(loss, residual) - 0.5 * softness(loss, residual) * s);
}

// The second derivative of the dual term, on the side of zero given by `side`.
static inline double dual_curvature(const Loss& loss, double cost, double side) {
  return softness(loss, side) / nonzero(cost);
}

static inline double dual_term(const Loss& loss, double cost, double coef) {
  return 0.5 * coef * dual_curvature(loss, cost, coef) * coef + loss.tube * magnitude(coef);
}

// The proximal step: the a that minimises  ½ curvature a² - pull a + g(a).
static inline double proximal(const Loss& loss, double cost, double curvature, double pull) {
  const double size =
      smaller(beyond_tube(loss, pull) / (curvature + dual_curvature(loss, cost, pull)),
              cost * slope(loss, pull));
  return pull >= 0 ? size : -size;
}

// A row's share of the duality gap. It is never negative, and zero at the solution.
static inline double row_gap(const Loss& loss, double cost, double residual, double coef) {
  return cost * loss_value(loss, residual) + dual_term(loss, cost, coef) - coef * residual;
}

}  // namespace kertile
