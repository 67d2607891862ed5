#include "solvers/dual_repair.hpp"

#include <cmath>
#include <numeric>

#include "support/inverse.hpp"

namespace kertile {
namespace {

constexpr int kPolishRounds = 10;
constexpr int kPolishSteps = 60;  // Of Newton's method, in each round.

class Repair {
 public:
  Repair(const Problem& problem, const SweepState& state, View<const double> leading)
      : terms_(problem.terms()),
        state_(state),
        leading_(leading),
        shift_(leading.rows),
        projected_(1, leading.rows),
        pull_(terms_.size),
        dual_(state.dual, state.dual + terms_.size) {
    difference_.reshape(1, terms_.size);
    for (Index i = 0; i < terms_.size; ++i) {
      pull_[i] = rho(i) * dual_[i] + terms_.target[i] - state.fitted[i];
    }
  }

  const Vector& dual() const { return dual_; }

  void take_proximal_point() { loops().proximal_rows(terms_, state_, pull_.data(), dual_.data()); }

  double estimate_gap() {
    for (Index i = 0; i < terms_.size; ++i) difference_[0][i] = state_.coef[i] - dual_[i];
    double* projected = projected_[0];
    std::fill_n(projected, leading_.rows, 0.0);
    typed_loops<double>().add_products(leading_, nullptr, difference_.view(), projected_.view());
    const double distance =
        std::inner_product(projected, projected + leading_.rows, projected, 0.0);
    const Totals totals = loops().add_up(terms_, state_.coef, state_.fitted, dual_.data());
    return (totals.row_gaps + 0.5 * distance) / terms_.scale;
  }

  // These three need `estimate_gap` to have seen the current point.

  // How far the equation for w is from holding, which bounds the error in the fitted values.
  double defect() const {
    double squares = 0;
    for (Index k = 0; k < leading_.rows; ++k) squares += std::pow(projected_[0][k] - shift_[k], 2);
    return std::sqrt(squares);
  }

  // Turns the model's fitted values into those of the dual point.
  void move_fitted(Vector& fitted) const {
    for (Index k = 0; k < leading_.rows; ++k) {
      typed_loops<double>().add_row(fitted.data(), -projected_[0][k], leading_[k], terms_.size);
    }
  }

  // False if there is no step to take.
  bool newton_step(Team& team) {
    Matrix<double> hessian = curvature();
    if (!invert_spd(hessian.view(), team)) return false;
    Vector defect(shift_.size());
    for (Index k = 0; k < leading_.rows; ++k) defect[k] = projected_[0][k] - shift_[k];
    Vector step(shift_.size());
    Vector push(pull_.size());
    for (Index k = 0; k < leading_.rows; ++k) {
      step[k] = std::inner_product(defect.begin(), defect.end(), hessian[k], 0.0);
      typed_loops<double>().add_row(push.data(), step[k], leading_[k], terms_.size);
    }
    const double stride = line_search(step, push);
    typed_loops<double>().add_row(shift_.data(), stride, step.data(), leading_.rows);
    typed_loops<double>().add_row(pull_.data(), stride, push.data(), terms_.size);
    return true;
  }

 private:
  double rho(Index row) const { return state_.rho * state_.rho_shape[row]; }

  // The equation for w is the gradient of a convex function, whose slope along the step rises. This
  // shortens the step until that slope is about zero, and leaves the dual point there.
  double line_search(const Vector& step, const Vector& push) {
    const auto dot = [](const Vector& a, const Vector& b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const auto slope_at = [&](double stride) {
      double total = dot(step, shift_) + stride * dot(step, step);
      for (Index i = 0; i < terms_.size; ++i) total += push[i] * (dual_[i] - state_.coef[i]);
      return total;
    };
    const double start = slope_at(0);
    Vector pull(pull_.size());
    double low = 0;
    double high = 1;
    double stride = 1;
    for (int trial = 0;; ++trial) {
      for (Index i = 0; i < terms_.size; ++i) pull[i] = pull_[i] + stride * push[i];
      loops().proximal_rows(terms_, state_, pull.data(), dual_.data());
      const double slope = slope_at(stride);
      const bool near = std::abs(slope) <= 0.3 * std::abs(start) || (trial == 0 && slope <= 0);
      if (near || trial == 20) return stride;
      (slope > 0 ? high : low) = stride;
      stride = low > 0 ? 0.5 * (low + high) : 0.25 * high;
    }
  }

  // I + L diag(dz/dpull) Lᵀ, to which only the free coefficients contribute.
  Matrix<double> curvature() const {
    Indices free;
    Vector gains;
    for (Index i = 0; i < terms_.size; ++i) {
      const double cost = terms_.scale * terms_.share[i];
      if (dual_[i] == 0 || std::abs(dual_[i]) >= cost * slope(terms_.loss, dual_[i])) continue;
      free.push_back(i);
      gains.push_back(1 / std::sqrt(rho(i) + dual_curvature(terms_.loss, cost, dual_[i])));
    }
    Matrix<double> part;
    part.reshape(leading_.rows, length(free));
    Matrix<double> hessian(leading_.rows, leading_.rows);
    for (Index k = 0; k < leading_.rows; ++k) {
      hessian[k][k] = 1;
      for (Index i = 0; i < length(free); ++i) part[k][i] = gains[i] * leading_[k][free[i]];
    }
    typed_loops<double>().add_products(part.view(), nullptr, part.view(), hessian.view());
    return hessian;
  }

  const Terms terms_;
  const SweepState& state_;
  View<const double> leading_;
  Vector shift_;
  Matrix<double> projected_;
  Matrix<double> difference_;
  Vector pull_;
  Vector dual_;
};

}  // namespace

double repair_dual(Problem& problem, const SweepState& state, View<const double> leading,
                   double goal, Team& team) {
  Repair repair(problem, state, leading);
  problem.dual = repair.dual();
  double best = repair.estimate_gap();
  if (best <= goal || leading.rows == 0) return best;
  repair.take_proximal_point();
  for (int step = 0;; ++step) {
    const double gap = repair.estimate_gap();
    if (gap < best) {
      best = gap;
      problem.dual = repair.dual();
    }
    if (best <= goal || step >= 4 + leading.rows / 16 || !repair.newton_step(team)) return best;
  }
}

void polish_dual(Problem& problem, double rho, const Vector& rho_shape, View<const double> factor,
                 const Accuracy& accuracy, Team& team) {
  const Terms terms = problem.terms();
  const double allowed = problem.allowed_gap(accuracy);
  Vector coef = problem.coef;
  Vector fitted = problem.fitted;
  Vector dual = problem.dual;
  double best = problem.gap;
  for (int round = 0; round < kPolishRounds && best > 0.3 * allowed; ++round, rho *= 0.2) {
    const SweepState state{rho,           1,           rho_shape.data(), coef.data(),
                           fitted.data(), dual.data(), nullptr};
    Repair repair(problem, state, factor);
    repair.take_proximal_point();
    int steps = 0;
    for (repair.estimate_gap(); repair.defect() > 0.1 * allowed; repair.estimate_gap()) {
      if (++steps > kPolishSteps || !repair.newton_step(team)) break;
    }
    repair.move_fitted(fitted);
    coef = dual = repair.dual();
    const double gap =
        loops().add_up(terms, coef.data(), fitted.data(), dual.data()).row_gaps / terms.scale;
    if (gap >= best) continue;
    best = gap;
    problem.dual = dual;
    problem.dual_changed = true;
  }
}

}  // namespace kertile
