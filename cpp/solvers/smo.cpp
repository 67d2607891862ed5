#include "solvers/smo.hpp"

#include <cmath>
#include <numeric>

#include "solvers/costs.hpp"
#include "solvers/pair_step.hpp"

namespace kertile {
namespace {

constexpr double kMargin = 0.9;  // Of the allowed gap; the rest is room for rounding errors.

template <class T>
class Smo {
 public:
  Smo(Problem& problem, RowCache<T>& cache, const SmoLimits& limits, Team& team)
      : problem_(problem),
        terms_(problem.terms()),
        cache_(cache),
        limits_(limits),
        team_(team),
        fitted_(problem.dual_fitted),
        state_(4, terms_.size) {}

  SmoOutcome run(const Accuracy& accuracy) {
    const double* dual = problem_.dual.data();
    for (bool moved = true; moved;) {
      const Totals totals = loops().add_up(terms_, dual, fitted_.data(), dual);
      const double goal =
          kMargin * terms_.scale * problem_.allowed_gap(accuracy, totals.capped_objective);
      if (totals.row_gaps <= goal || !std::isfinite(totals.row_gaps)) break;
      if (at_limit()) return outcome_;
      choose_members();
      load();
      moved =
          iterate(compact() ? std::max(0.7 * goal, 0.2 * totals.row_gaps) : goal, totals.row_gaps);
      store();
    }
    outcome_.finished = true;
    return outcome_;
  }

 private:
  using Row = typename RowCache<T>::Row;

  bool at_limit() const { return steps_ >= limits_.steps || outcome_.cost >= limits_.cost; }
  bool compact() const { return length(members_) < terms_.size; }
  double cost(Index row) const { return terms_.scale * terms_.share[row]; }

  // The derivative of the dual term: the residual that a free coefficient settles at.
  double resistance(Index row) const {
    const double coef = problem_.dual[row];
    if (coef == 0) return 0;
    return dual_curvature(terms_.loss, cost(row), coef) * coef +
           std::copysign(terms_.loss.tube, coef);
  }

  // How far a row's residual must move before its coefficient does; zero or less if it can now.
  double slack(Index row) const {
    const double coef = problem_.dual[row];
    const double residual = terms_.target[row] - fitted_[row];
    if (cost(row) == 0) return HUGE_VAL;
    if (coef == 0) return terms_.loss.tube - std::abs(residual);
    if (std::abs(coef) < cost(row) * slope(terms_.loss, coef)) return 0;
    return (coef > 0 ? 1 : -1) * (residual - resistance(row));
  }

  // All the coefficients that can move and those nearest to moving, if they are few; else all rows.
  void choose_members() {
    const Index n = terms_.size;
    members_.resize(n);
    std::iota(members_.begin(), members_.end(), 0);
    std::vector<std::pair<double, Index>> order(n);
    Index movable = 0;
    for (Index row = 0; row < n; ++row) {
      order[row] = {slack(row), row};
      movable += order[row].first <= 0 ? 1 : 0;
    }
    outcome_.cost += 3 * costs::row_passes(static_cast<double>(n));
    const Index size = padded(movable + movable / 2 + 32);
    if (3 * size > n || static_cast<double>(size * size * sizeof(T)) > limits_.scratch_bytes)
      return;
    std::nth_element(order.begin(), order.begin() + size, order.end());
    members_.resize(size);
    for (Index i = 0; i < size; ++i) members_[i] = order[i].second;
    std::sort(members_.begin(), members_.end());
  }

  void load() {
    const Index size = length(members_);
    set_ = {state_[0], state_[1], state_[2], terms_.loss.tube > 0 ? state_[3] : nullptr, size};
    start_.resize(size);
    for (Index i = 0; i < size; ++i) {
      const Index row = members_[i];
      start_[i] = problem_.dual[row];
      set_.gradient[i] = static_cast<T>(terms_.target[row] - fitted_[row] - resistance(row));
      set_room(i);
    }
    if (!compact()) return;
    compact_rows_.reshape(size, size);
    gathered_.assign(size, false);
  }

  void set_room(Index i) {
    const Index row = members_[i];
    const double coef = problem_.dual[row];
    const auto narrow = [](double room) { return static_cast<T>(std::min(room, 1e30)); };
    set_.room_up[i] = narrow(cost(row) * terms_.loss.slope_above - coef);
    set_.room_down[i] = -narrow(cost(row) * terms_.loss.slope_below + coef);
    if (set_.friction != nullptr) set_.friction[i] = coef == 0 ? terms_.loss.tube : 0;
  }

  Coordinate coordinate(Index i) const {
    const Index row = members_[i];
    return {problem_.dual[row], set_.gradient[i] + resistance(row), cost(row)};
  }

  Row read(Index row) {
    ++outcome_.rows_read;
    outcome_.cost += limits_.row_cost;
    return cache_.row(row);
  }

  Row member_row(Index i) {
    if (!compact()) return read(i);
    T* values = compact_rows_[i];
    if (!gathered_[i]) {
      const Row whole = read(members_[i]);
      for (Index j = 0; j < set_.size; ++j) values[j] = whole.get()[members_[j]];
      gathered_[i] = true;
      outcome_.cost += costs::smo_step(static_cast<double>(terms_.size));
    }
    return Row(Row(), values);
  }

  // Returns the change, which the caller is to take off the gradient.
  T move(Index i, double coef) {
    const Index row = members_[i];
    const double change = coef - problem_.dual[row];
    const double before = resistance(row);
    problem_.dual[row] = coef;
    set_.gradient[i] += static_cast<T>(before - resistance(row));
    set_room(i);
    return static_cast<T>(change);
  }

  // One exact step. Returns the next first coordinate, with no gain if nothing moved.
  Choice step(Index i) {
    const TypedLoops<T>& passes = typed_loops<T>();
    const Loss& loss = terms_.loss;
    const Coordinate first = coordinate(i);
    const Row first_row = member_row(i);
    const double alone = proximal(loss, first.cost, 1, first.coef + first.residual);
    const bool free = std::abs(alone) < first.cost * slope(loss, alone);
    const double curvature = 1 + dual_curvature(loss, first.cost, alone);
    set_.room_up[i] = set_.room_down[i] = 0;  // So that it is not its own partner.
    const Choice partner = passes.find_partner(set_, first_row.get(), alone - first.coef,
                                               free ? 1 / (curvature * curvature) : 0);
    const Index j = partner.gain > 0 ? partner.index : i;
    const Row second_row = member_row(j);
    const auto next = j == i ? std::array{alone, alone}
                             : pair_step(loss, {first, coordinate(j)}, first_row.get()[j]);
    const T first_change = move(i, next[0]);
    const T second_change = move(j, next[1]);
    ++steps_;
    ++problem_.smo_steps;
    outcome_.cost += costs::smo_step(static_cast<double>(set_.size));
    if (first_change == 0 && second_change == 0) return {i, 0};
    return passes.descend(set_, first_row.get(), first_change, second_row.get(), second_change);
  }

  double members_gap() const {
    double gap = 0;
    for (Index i = 0; i < set_.size; ++i) {
      const Coordinate member = coordinate(i);
      gap += row_gap(terms_.loss, member.cost, member.residual, member.coef);
    }
    return gap;
  }

  // Steps until the members' gap reaches `goal`, or it is time to choose them again. False if no
  // step can be taken at this precision.
  bool iterate(double goal, double gap) {
    const Index first_step = steps_;
    const Index round = compact() ? 20 * set_.size : 64 + set_.size / 4;
    const T* finite = set_.room_up;
    Choice next = typed_loops<T>().descend(set_, finite, 0, finite, 0);
    while (gap > goal && steps_ < first_step + round && !at_limit()) {
      // Measuring the gap costs tens of steps, so it is done more rarely while the goal is far.
      const Index stint = gap > 2 * goal ? 256 : 64;
      for (Index count = 0; count < stint && !at_limit(); ++count) {
        if (!(next.gain > 0)) return steps_ > first_step + 1;
        next = step(next.index);
        if (count % 64 == 0) team_.check();
      }
      gap = members_gap();
    }
    return steps_ > first_step;
  }

  void store() {
    for (Index i = 0; i < set_.size; ++i) {
      const Index row = members_[i];
      const double change = problem_.dual[row] - start_[i];
      problem_.dual_changed = problem_.dual_changed || change != 0;
      if (!compact()) {
        fitted_[row] = terms_.target[row] - coordinate(i).residual;
      } else if (change != 0) {
        typed_loops<T>().add_row(fitted_.data(), change, read(row).get(), terms_.size);
        team_.check();
      }
    }
  }

  Problem& problem_;
  const Terms terms_;
  RowCache<T>& cache_;
  const SmoLimits& limits_;
  Team& team_;
  Vector fitted_;
  Matrix<T> state_;
  Coordinates<T> set_{};
  Indices members_;
  Vector start_;
  Matrix<T> compact_rows_;
  std::vector<bool> gathered_;
  Index steps_ = 0;
  SmoOutcome outcome_;
};

}  // namespace

template <class T>
SmoOutcome run_smo(Problem& problem, RowCache<T>& cache, const Accuracy& accuracy,
                   const SmoLimits& limits, Team& team) {
  return Smo<T>(problem, cache, limits, team).run(accuracy);
}

template SmoOutcome run_smo(Problem&, RowCache<float>&, const Accuracy&, const SmoLimits&, Team&);
template SmoOutcome run_smo(Problem&, RowCache<double>&, const Accuracy&, const SmoLimits&, Team&);

}  // namespace kertile
