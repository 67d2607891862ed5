#include "solvers/dense_factor.hpp"

#include <atomic>

#include "solvers/costs.hpp"
#include "support/inverse.hpp"

namespace kertile {
namespace {

template <class T>
void multiply(View<const T> matrix, const Index* rows, View<const T> columns, View<T> out) {
  for (Index c = 0; c < out.rows; ++c) std::fill_n(out[c], out.cols, T{0});
  typed_loops<T>().add_products(matrix, rows, columns, out);
}

}  // namespace

template <class T>
bool DenseFactor<T>::build(double rho) {
  Team& team = inputs_.team;
  inputs_.gram.fill(inverse_, team, true);
  for (Index i = 0; i < inverse_.rows(); ++i) {
    inverse_[i][i] += static_cast<T>(std::min(rho * inputs_.rho_shape[i], 1e15));
  }
  if (!invert_spd(inverse_.view(), team)) return false;
  corners_.resize(inputs_.folds.size());
  std::atomic<bool> definite = true;
  const auto invert_corner = [&](Index fold) {
    const Indices& rows = inputs_.folds[fold].held_out;
    Matrix<T>& corner = corners_[fold];
    corner.reshape(length(rows), length(rows));
    for (Index i = 0; i < length(rows); ++i) {
      for (Index j = 0; j <= i; ++j) corner[i][j] = inverse_[rows[i]][rows[j]];
    }
    if (!invert_spd(corner.view(), team)) definite = false;
  };
  team.run_large(length(corners_), invert_corner);
  return definite;
}

template <class T>
template <class Pick>
void DenseFactor<T>::multiply_held_out(const std::vector<FoldColumns>& groups, const Pick& pick,
                                       View<const T> columns, View<T> out) {
  std::vector<std::pair<FoldColumns, Index>> tasks;
  for (const FoldColumns& group : groups) {
    for (Index first = 0; first < corners_[group.fold].rows(); first += kTaskRows) {
      tasks.emplace_back(group, first);
    }
  }
  inputs_.team.run(length(tasks), [&](Index task) {
    const auto [group, first] = tasks[task];
    const auto [matrix, rows] = pick(group.fold, first);
    const Index count = std::min(kTaskRows, corners_[group.fold].rows() - first);
    multiply<T>(matrix, rows, columns.slice(group.first, group.count),
                out.block(group.first, first, group.count, count));
  });
}

template <class T>
void DenseFactor<T>::solve(const std::vector<FoldColumns>& groups, View<double> defects,
                           View<double> steps) {
  using Source = std::pair<View<const T>, const Index*>;
  Team& team = inputs_.team;
  const Index columns = defects.rows;
  for (Matrix<T>* buffer : {&defects_, &steps_, &leaks_}) buffer->reshape(columns, defects.cols);
  team.run(length(groups), [&](Index g) {
    const auto [fold, first, count] = groups[g];
    copy(defects.slice(first, count), defects_.view().slice(first, count));
    const Index size = corners_[fold].rows();
    for (Index c = first; c < first + count; ++c) {
      std::fill(leaks_[c] + size, leaks_[c] + padded(size), T{0});
    }
  });
  const auto held_out_rows = [&](Index fold, Index first) {
    return Source(inverse_.view(), inputs_.folds[fold].held_out.data() + first);
  };
  const auto corner_rows = [&](Index fold, Index first) {
    return Source(corners_[fold].view().slice(first, corners_[fold].rows() - first), nullptr);
  };
  multiply_held_out(groups, held_out_rows, defects_.view(), leaks_.view());
  multiply_held_out(groups, corner_rows, leaks_.view(), steps_.view());
  for (const auto [fold, first, count] : groups) {
    const Indices& rows = inputs_.folds[fold].held_out;
    for (Index c = first; c < first + count; ++c) {
      for (Index i = 0; i < length(rows); ++i) defects_[c][rows[i]] = -steps_[c][i];
    }
  }
  team.run_blocks(defects.cols, kTaskRows, [&](Index first, Index count) {
    const View<T> out = steps_.view().block(0, first, columns, count);
    multiply<T>(inverse_.view().slice(first, count), nullptr, defects_.view(), out);
    copy(out, steps.block(0, first, columns, count));
  });
  clear_held_out(inputs_.folds, groups, steps);
}

template <class T>
void DenseFactor<T>::release() {
  inverse_ = {};
  corners_.clear();
}

template <class T>
double DenseFactor<T>::needed_bytes() const {
  const auto square = [](Index size) {
    return static_cast<double>(size) * static_cast<double>(size + 2 * kPadding) * sizeof(T);
  };
  double total = square(inputs_.gram.size());
  for (const Fold& fold : inputs_.folds) total += square(length(fold.held_out));
  return total;
}

template <class T>
double DenseFactor<T>::build_cost() const {
  const auto n = static_cast<double>(inputs_.gram.size());
  double total = costs::inverse(n, sizeof(T)) + 0.5 * n * n * inputs_.gram.value_cost();
  for (const Fold& fold : inputs_.folds) {
    total += costs::inverse(static_cast<double>(fold.held_out.size()), sizeof(T));
  }
  return total;
}

template <class T>
double DenseFactor<T>::solve_cost(double columns) const {
  const auto n = static_cast<double>(inputs_.gram.size());
  double total = costs::product(n * n, columns, sizeof(T));
  for (const Fold& fold : inputs_.folds) {
    const auto size = static_cast<double>(fold.held_out.size());
    total += costs::product(size * (n + size), columns / length(inputs_.folds), sizeof(T));
  }
  return total;
}

template class DenseFactor<float>;
template class DenseFactor<double>;

}  // namespace kertile
