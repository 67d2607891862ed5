// The objective is quadratic in each quadrant. So its optimum is either the stationary point of a
// quadrant, or has one coefficient at zero or at a bound and the other at its proximal point.
#include "solvers/pair_step.hpp"

#include <optional>

namespace kertile {
namespace {

using Pair = std::array<double, 2>;

struct PairProblem {
  const Loss& loss;
  const std::array<Coordinate, 2>& pair;
  double kernel;

  // The best value of one coefficient, given the other.
  double reply(int which, double other) const {
    const Coordinate& own = pair[which];
    return proximal(loss, own.cost, 1,
                    own.coef + own.residual - kernel * (other - pair[1 - which].coef));
  }

  // Written in the steps, which keeps its digits when they are small beside the coefficients.
  double gain(const Pair& next) const {
    double total = -kernel * (next[0] - pair[0].coef) * (next[1] - pair[1].coef);
    for (int i = 0; i < 2; ++i) {
      const Coordinate& own = pair[i];
      const double step = next[i] - own.coef;
      total += step * (own.residual - 0.5 * step) -
               (dual_term(loss, own.cost, next[i]) - dual_term(loss, own.cost, own.coef));
    }
    return total;
  }

  std::optional<Pair> stationary(const Pair& sides) const {
    Pair curvature;
    Pair gradient;
    for (int i = 0; i < 2; ++i) {
      const double extra = dual_curvature(loss, pair[i].cost, sides[i]);
      curvature[i] = 1 + extra;
      gradient[i] = pair[i].residual - extra * pair[i].coef - sides[i] * loss.tube;
    }
    const double determinant = curvature[0] * curvature[1] - kernel * kernel;
    if (determinant <= 0) return std::nullopt;
    Pair next;
    for (int i = 0; i < 2; ++i) {
      next[i] =
          pair[i].coef + (curvature[1 - i] * gradient[i] - kernel * gradient[1 - i]) / determinant;
      const double size = sides[i] * next[i];
      const bool inside = size >= 0 && size <= pair[i].cost * slope(loss, sides[i]);
      if (!inside) return std::nullopt;
    }
    return next;
  }
};

}  // namespace

Pair pair_step(const Loss& loss, const std::array<Coordinate, 2>& pair, double kernel) {
  const PairProblem problem{loss, pair, kernel};
  Pair best = {problem.reply(0, pair[1].coef), pair[1].coef};
  const double first_side = best[0] >= 0 ? 1 : -1;
  const double second_side = problem.reply(1, best[0]) >= 0 ? 1 : -1;
  for (const double first : {first_side, -first_side}) {
    for (const double second : {second_side, -second_side}) {
      if (const auto next = problem.stationary({first, second})) return *next;
    }
  }
  double best_gain = problem.gain(best);
  for (int fixed = 0; fixed < 2; ++fixed) {
    for (const double edge : {loss.slope_above, -loss.slope_below, 0.0}) {
      if (magnitude(edge) >= kUnbounded) continue;
      Pair next;
      next[fixed] = pair[fixed].cost * edge;
      next[1 - fixed] = problem.reply(1 - fixed, next[fixed]);
      const double gain = problem.gain(next);
      if (gain <= best_gain) continue;
      best = next;
      best_gain = gain;
    }
  }
  return best;
}

}  // namespace kertile
